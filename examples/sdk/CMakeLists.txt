cmake_minimum_required(VERSION 3.25)
project(uc-sdk-example LANGUAGES CXX)

if(NOT TARGET uc::client)
  find_package(uc 0.1 REQUIRED)
endif()

add_executable(uc-sdk-example main.cc)
target_link_libraries(uc-sdk-example PRIVATE uc::client)

if(TARGET uc::testing)
  add_executable(uc-sdk-rehearsal rehearsal.cc)
  target_link_libraries(uc-sdk-rehearsal PRIVATE uc::testing)
endif()

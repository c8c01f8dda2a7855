cmake_minimum_required(VERSION 3.25)
project(uc VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

if(BUILD_TESTING)
  enable_testing()
endif()

uc_add_subfolders(base proto layers resolver client machine tools examples)
if(BUILD_TESTING)
  add_subdirectory(tests/sim)
endif()

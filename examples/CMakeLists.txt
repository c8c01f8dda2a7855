if(NOT TARGET uc::compose)
  return()
endif()
uc_program(uc-sdk-example sdk/main.cc uc::client uc::compose)

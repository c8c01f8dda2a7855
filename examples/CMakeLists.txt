uc_program(uc-sdk-example sdk/main.cc uc::client uc::compose)

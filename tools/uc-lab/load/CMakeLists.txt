uc_library(lab_load PUBLIC uc::base PRIVATE uc::lab_echo)
uc_program(uc-lab-load main.cc uc::lab_load nlohmann_json::nlohmann_json)

uc_library(lab PUBLIC uc::base PRIVATE nlohmann_json::nlohmann_json)
uc_program(uc-lab main.cc uc::lab)

uc_add_subfolders()
add_dependencies(uc-lab uc-lab-echo uc-lab-load)

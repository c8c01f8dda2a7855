uc_library(lab PUBLIC uc::base PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(uc_lab PRIVATE UC_ARCHITECTURE="${UC_ARCHITECTURE}"
                           UC_FETCH_DEBIAN="${PROJECT_SOURCE_DIR}/tools/fetch-debian")
uc_program(uc-lab main.cc uc::lab)

uc_add_subfolders()
add_dependencies(uc-lab uc-lab-echo uc-lab-load)

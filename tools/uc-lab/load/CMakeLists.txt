uc_program(uc-lab-load main.cc uc::base nlohmann_json::nlohmann_json)
_uc_add_sources(uc-lab-load PRIVATE tools/uc-lab/load)
_uc_add_sources(uc-lab-load PRIVATE tools/uc-lab/echo)

uc_library(archive PUBLIC uc::base PRIVATE nlohmann_json::nlohmann_json)

uc_library(layers PUBLIC uc::base PRIVATE nlohmann_json::nlohmann_json)

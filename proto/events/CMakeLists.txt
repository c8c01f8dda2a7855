uc_library(event_text PUBLIC uc::proto PRIVATE nlohmann_json::nlohmann_json)

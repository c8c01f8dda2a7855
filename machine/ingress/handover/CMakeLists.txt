uc_library(handover PUBLIC uc::dns uc::process PRIVATE uc::http nlohmann_json::nlohmann_json)

uc_static_archives(third_party::pugixml pugixml)
uc_library(aws_api PUBLIC uc::http nlohmann_json::nlohmann_json PRIVATE third_party::pugixml)

uc_library(restic PUBLIC uc::proto PRIVATE nlohmann_json::nlohmann_json third_party::re2)

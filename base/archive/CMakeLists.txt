find_package(LibArchive REQUIRED)
uc_library(archive PUBLIC uc::base LibArchive::LibArchive PRIVATE nlohmann_json::nlohmann_json)

uc_library(builder PUBLIC uc::compose uc::archive PRIVATE uc::resolver nlohmann_json::nlohmann_json
           TEST_DEPS uc::archive_fakes)

uc_library(builder PUBLIC uc::compose uc::layers PRIVATE uc::resolver nlohmann_json::nlohmann_json
           TEST_DEPS uc::layers_fakes)

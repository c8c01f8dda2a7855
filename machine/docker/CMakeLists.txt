uc_library(docker PUBLIC uc::proto PRIVATE uc::http uc::resolver nlohmann_json::nlohmann_json
           TEST_DEPS uc::http_fakes uc::process_fakes)

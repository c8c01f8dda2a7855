uc_library(metrics PUBLIC uc::docker uc::process uc::store PRIVATE uc::ports nlohmann_json::nlohmann_json
           TEST_DEPS uc::docker_fakes uc::process_fakes uc::store_fakes)

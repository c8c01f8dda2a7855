uc_library(monitor PUBLIC uc::docker uc::process uc::store PRIVATE uc::mesh nlohmann_json::nlohmann_json
           TEST_DEPS uc::docker_fakes uc::process_fakes uc::store_fakes)

uc_library(certificates PUBLIC uc::process uc::routes uc::store uc::tls
           PRIVATE uc::http uc::ports uc::proto uc::resolver nlohmann_json::nlohmann_json
           TEST_DEPS uc::store_fakes uc::process_fakes)

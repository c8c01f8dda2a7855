uc_library(certificates PUBLIC uc::store uc::trust
           PRIVATE uc::http uc::mesh uc::proto uc::resolver nlohmann_json::nlohmann_json
           TEST_DEPS uc::store_fakes uc::process_fakes)

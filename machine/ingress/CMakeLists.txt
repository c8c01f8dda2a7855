uc_library(ingress PUBLIC uc::process uc::routes
           PRIVATE uc::dns uc::http uc::mesh nlohmann_json::nlohmann_json
           TEST_DEPS uc::dns_fakes uc::process_fakes)

uc_library(proxy PUBLIC uc::process uc::routes
           PRIVATE uc::dns uc::http uc::ports uc::resolver uc::snippets nlohmann_json::nlohmann_json
           TEST_DEPS uc::dns_fakes uc::process_fakes uc::tls)

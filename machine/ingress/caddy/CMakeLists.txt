uc_library(caddy PUBLIC uc::process uc::routes
           PRIVATE uc::dns uc::http uc::ports uc::resolver uc::snippets uc::tls OpenSSL::Crypto
                   nlohmann_json::nlohmann_json
           TEST_DEPS uc::dns_fakes uc::haproxy_fakes uc::process_fakes)

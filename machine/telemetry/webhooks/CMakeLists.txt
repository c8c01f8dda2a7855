uc_library(webhooks PUBLIC uc::events uc::http PRIVATE uc::event_text uc::resolver third_party::re2
           nlohmann_json::nlohmann_json
           TEST_DEPS uc::store_fakes)

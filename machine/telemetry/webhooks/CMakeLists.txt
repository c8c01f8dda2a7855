uc_library(webhooks PUBLIC uc::events uc::http PRIVATE uc::event_text uc::resolver third_party::re2
           TEST_DEPS uc::store_fakes)

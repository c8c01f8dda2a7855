uc_library(alerts PUBLIC uc::diagnosis uc::peers uc::store uc::webhooks PRIVATE uc::events
           TEST_DEPS uc::store_fakes)

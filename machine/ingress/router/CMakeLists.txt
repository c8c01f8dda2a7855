uc_library(router PUBLIC uc::dns uc::firewall uc::peers uc::proxy uc::routes
           PRIVATE uc::interfaces uc::ports uc::resolver
           TEST_DEPS uc::store_fakes uc::process_fakes)

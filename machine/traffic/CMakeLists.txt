uc_library(traffic PUBLIC uc::routes uc::peers uc::dns uc::ingress uc::mesh PRIVATE uc::certificates uc::resolver
           TEST_DEPS uc::store_fakes uc::process_fakes)

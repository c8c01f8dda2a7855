uc_library(traffic PUBLIC uc::routes uc::peers uc::dns uc::ingress PRIVATE uc::resolver TEST_DEPS uc::store_fakes)

uc_library(secrets PUBLIC uc::store PRIVATE uc::resolver TEST_DEPS uc::store_fakes)

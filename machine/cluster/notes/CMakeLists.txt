uc_library(notes PUBLIC uc::store TEST_DEPS uc::store_fakes)

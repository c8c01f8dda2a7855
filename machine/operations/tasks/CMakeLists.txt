uc_library(tasks PUBLIC uc::store PRIVATE uc::backups uc::resolver TEST_DEPS uc::store_fakes)

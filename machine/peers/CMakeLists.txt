uc_library(peers PUBLIC uc::store TEST_DEPS uc::store_fakes)
uc_add_subfolders()

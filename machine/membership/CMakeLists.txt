uc_library(membership PUBLIC uc::peers PRIVATE uc::resolver uc::mesh TEST_DEPS uc::store_fakes)

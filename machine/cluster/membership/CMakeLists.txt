uc_library(membership PUBLIC uc::peers PRIVATE uc::resolver uc::interfaces uc::ports uc::routes TEST_DEPS uc::store_fakes)

uc_library(storage PUBLIC uc::volumes PRIVATE uc::plan uc::resolver
           TEST_DEPS uc::docker_fakes uc::store_fakes)

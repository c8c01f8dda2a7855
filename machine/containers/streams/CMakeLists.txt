uc_library(streams PUBLIC uc::docker uc::store PRIVATE uc::process uc::archive
           TEST_DEPS uc::docker_fakes uc::store_fakes)

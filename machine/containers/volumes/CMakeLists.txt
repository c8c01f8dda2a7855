uc_library(volumes PUBLIC uc::docker uc::store PRIVATE uc::resolver uc::archive
           TEST_DEPS uc::docker_fakes uc::store_fakes)

uc_library(streams PUBLIC uc::docker uc::store PRIVATE uc::process uc::archive third_party::re2 ZLIB::ZLIB
           TEST_DEPS uc::docker_fakes uc::store_fakes)

uc_library(compose_convert PUBLIC uc::compose_load PRIVATE uc::archive uc::resolver third_party::re2
           TEST_DEPS uc::compose_fakes)

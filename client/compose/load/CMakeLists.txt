uc_library(compose_load PUBLIC uc::compose_text uc::proto PRIVATE uc::resolver third_party::re2
           TEST_DEPS uc::compose_fakes)

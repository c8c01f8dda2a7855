uc_library(init PUBLIC uc::process TEST_DEPS uc::process_fakes)

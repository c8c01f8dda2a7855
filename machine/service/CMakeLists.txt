uc_library(service PUBLIC uc::process TEST_DEPS uc::process_fakes)

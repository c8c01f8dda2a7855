uc_library(mesh PUBLIC uc::process PRIVATE OpenSSL::Crypto TEST_DEPS uc::process_fakes)

uc_library(mesh PUBLIC uc::firewall uc::ports uc::process
           PRIVATE uc::interfaces uc::relay OpenSSL::Crypto
           TEST_DEPS uc::process_fakes)

find_package(CLI11 REQUIRED)
uc_library(join PUBLIC uc::process uc::store uc::tls
           PRIVATE uc::host_setup uc::membership uc::resolver uc::rpc uc::init CLI11::CLI11
                   OpenSSL::Crypto
           TEST_DEPS uc::store_fakes)

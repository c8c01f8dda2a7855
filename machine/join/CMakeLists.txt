uc_library(join PUBLIC uc::process uc::store uc::trust
           PRIVATE uc::membership uc::resolver uc::rpc uc::service OpenSSL::Crypto
           TEST_DEPS uc::store_fakes)

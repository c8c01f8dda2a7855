uc_library(join PUBLIC uc::process uc::store uc::tls
           PRIVATE uc::membership uc::resolver uc::rpc uc::init OpenSSL::Crypto
           TEST_DEPS uc::store_fakes)

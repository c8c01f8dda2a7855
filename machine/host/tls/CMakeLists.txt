uc_library(tls PUBLIC uc::base uc::api_messages third_party::grpc
           PRIVATE uc::rpc OpenSSL::Crypto OpenSSL::SSL)

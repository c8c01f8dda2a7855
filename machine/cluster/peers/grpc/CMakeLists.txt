uc_library(grpc_peers PUBLIC uc::peers uc::tls PRIVATE uc::rpc uc::daemon_services uc::ports
           TEST_DEPS uc::process uc::store_fakes)

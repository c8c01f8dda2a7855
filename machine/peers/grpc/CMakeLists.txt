uc_library(grpc_peers PUBLIC uc::peers uc::trust PRIVATE uc::rpc uc::daemon_services uc::mesh
           TEST_DEPS uc::process uc::store_fakes)

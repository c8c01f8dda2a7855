uc_library(peers PUBLIC uc::store uc::trust PRIVATE uc::rpc uc::daemon_services uc::mesh
           TEST_DEPS uc::store_fakes)

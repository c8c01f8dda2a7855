uc_library(etcd PUBLIC uc::store uc::tls PRIVATE uc::rpc uc::etcd_services uc::health_services uc::process
           TEST_DEPS uc::store_fakes uc::process_fakes)

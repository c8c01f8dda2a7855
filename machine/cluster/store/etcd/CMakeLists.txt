uc_add_subfolders(program)
uc_library(etcd PUBLIC uc::store uc::tls
           PRIVATE uc::rpc uc::etcd_program uc::etcd_services uc::health_services uc::process
                   third_party::re2
           TEST_DEPS uc::store_fakes uc::process_fakes)

uc_library(etcd PUBLIC uc::store uc::trust PRIVATE uc::rpc uc::etcd_services uc::process)

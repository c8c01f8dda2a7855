uc_library(quorum PUBLIC uc::etcd uc::process PRIVATE uc::grpc_peers uc::ports
           TEST_DEPS uc::store_fakes)

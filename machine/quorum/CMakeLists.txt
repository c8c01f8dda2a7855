uc_library(quorum PUBLIC uc::etcd uc::process PRIVATE uc::grpc_peers uc::mesh
           TEST_DEPS uc::store_fakes)

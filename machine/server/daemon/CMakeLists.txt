uc_library(daemon
           PUBLIC uc::control uc::etcd uc::grpc_peers uc::membership uc::mesh uc::quorum uc::replicas
                  uc::rollout uc::streams uc::router uc::backups uc::tasks
           PRIVATE uc::resolver uc::images uc::retention uc::dns uc::proxy uc::certificates uc::snippets
                   uc::blobs uc::events uc::join uc::lifecycle uc::metrics uc::maintenance uc::webhooks
                   uc::alerts
           TEST_DEPS uc::docker_fakes uc::plan_fakes uc::store_fakes)

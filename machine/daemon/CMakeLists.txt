uc_library(daemon
           PUBLIC uc::control uc::etcd uc::grpc_peers uc::membership uc::mesh uc::quorum uc::replicas
                  uc::rollout uc::streams uc::traffic
           PRIVATE uc::resolver uc::images uc::dns uc::ingress uc::certificates uc::snippets
                   uc::events uc::join uc::lifecycle uc::monitor uc::upkeep uc::webhooks)

uc_library(lifecycle PUBLIC uc::rollout PRIVATE uc::replicas uc::resolver
           TEST_DEPS uc::store_fakes uc::peers_fakes)

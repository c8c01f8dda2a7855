uc_library(revisions PUBLIC uc::store PRIVATE uc::plan uc::resolver uc::secrets
           TEST_DEPS uc::rollout uc::store_fakes uc::peers_fakes uc::plan_fakes)

uc_library(maintenance PUBLIC uc::rollout
           PRIVATE uc::membership uc::quorum uc::resolver uc::revisions uc::storage
           TEST_DEPS uc::store_fakes uc::plan_fakes)

uc_library(control PUBLIC uc::rollout uc::rpc
           PRIVATE uc::notes uc::resolver uc::revisions uc::secrets TEST_DEPS uc::store_fakes)

uc_library(rollout PUBLIC uc::plan uc::peers PRIVATE uc::admission uc::resolver uc::revisions uc::secrets uc::snippets
           TEST_DEPS uc::admission uc::store_fakes uc::peers_fakes uc::plan_fakes)

uc_library(retention PUBLIC uc::images PRIVATE uc::archive uc::resolver uc::revisions
           TEST_DEPS uc::docker_fakes uc::peers_fakes uc::process_fakes uc::pushes uc::store_fakes)

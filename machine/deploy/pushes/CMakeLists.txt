uc_library(pushes PUBLIC uc::images PRIVATE uc::archive uc::resolver uc::revisions
           TEST_DEPS uc::docker_fakes uc::peers_fakes uc::store_fakes)

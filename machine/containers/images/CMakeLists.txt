uc_library(images PUBLIC uc::docker uc::peers uc::daemon_messages uc::resolver PRIVATE uc::archive
           TEST_DEPS uc::archive_fakes uc::docker_fakes uc::peers_fakes uc::store_fakes)

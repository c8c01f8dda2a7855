uc_library(images PUBLIC uc::docker uc::peers uc::daemon_messages PRIVATE uc::resolver uc::layers uc::revisions
           TEST_DEPS uc::docker_fakes uc::peers_fakes uc::store_fakes uc::layers_fakes uc::process_fakes)

uc_library(replicas PUBLIC uc::docker uc::process uc::store uc::volumes
           PRIVATE uc::images uc::resolver TEST_DEPS uc::docker_fakes uc::process_fakes uc::store_fakes)

find_package(LibArchive REQUIRED)
uc_library(streams PUBLIC uc::docker uc::store PRIVATE uc::process LibArchive::LibArchive
           TEST_DEPS uc::docker_fakes uc::store_fakes)

find_package(LibArchive REQUIRED)
uc_library(volumes PUBLIC uc::docker uc::store PRIVATE uc::resolver LibArchive::LibArchive
           TEST_DEPS uc::docker_fakes uc::store_fakes)

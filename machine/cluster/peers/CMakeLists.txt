uc_library(peers PUBLIC uc::store TEST_DEPS uc::store_fakes)
if(UC_BUILD_DAEMON)
  uc_add_subfolders(grpc)
endif()

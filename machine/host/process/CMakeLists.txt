uc_library(process PUBLIC uc::base)
if(BUILD_TESTING)
  target_link_libraries(uc_process_fakes PUBLIC uc::base_fakes)
endif()

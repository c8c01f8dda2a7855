uc_library(store PUBLIC uc::sqlite uc::proto uc::daemon_messages uc::event_messages
           PRIVATE uc::resolver)
if(BUILD_TESTING)
  target_link_libraries(uc_store_fakes PUBLIC uc::memory_store)
endif()
uc_add_subfolders(memory)
if(UC_BUILD_DAEMON)
  uc_add_subfolders(etcd)
endif()

if(UC_BUILD_DAEMON)
  find_package(PkgConfig REQUIRED)
  uc_add_subfolders()
else()
  # What the cluster in memory is made of.
  uc_add_subfolders(admission control local notes peers plan revisions rollout routes secrets
                    snippets store)
endif()

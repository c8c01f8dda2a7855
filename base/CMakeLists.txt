uc_library(base PUBLIC third_party::absl PRIVATE OpenSSL::Crypto)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS
                            UC_VERSION="${PROJECT_VERSION}")
if(UC_BUILD_DAEMON)
  uc_add_subfolders(http)
endif()

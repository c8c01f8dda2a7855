uc_static_archives(third_party::yaml_cpp yaml-cpp)
# The headers in this folder are the SDK's. The subfolders hold their sources, and private headers.
uc_library(client SUBFOLDERS cluster config containers deploy setup transport
           PUBLIC uc::builder uc::compose uc::archive uc::proto uc::resolver
           PRIVATE uc::rpc third_party::yaml_cpp nlohmann_json::nlohmann_json TEST_DEPS uc::resolver_fakes)
if(BUILD_TESTING)
  target_link_libraries(uc_client_fakes PUBLIC uc::resolver_fakes PRIVATE uc::rpc)
endif()
uc_add_subfolders()

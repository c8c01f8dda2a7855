# The headers in this folder are the SDK's. The subfolders hold their sources, and private headers.
uc_library(client SUBFOLDERS cluster config containers deploy setup transport
           PUBLIC uc::builder uc::compose uc::archive uc::host_setup uc::proto uc::resolver
                  uc::diagnosis uc::restic
           TEST_DEPS uc::process
           PRIVATE uc::rpc nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
if(BUILD_TESTING)
  target_link_libraries(uc_client_fakes PUBLIC uc::testing PRIVATE uc::rpc)
  target_compile_definitions(client_test PRIVATE
                             UC_RELEASED_CONFIG="${PROJECT_SOURCE_DIR}/tests/released/0.1.0/config.yaml")
endif()
uc_add_subfolders()

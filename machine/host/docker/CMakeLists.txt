uc_library(docker PUBLIC uc::proto
           PRIVATE uc::containerd_services uc::http uc::process uc::resolver uc::rpc
                   nlohmann_json::nlohmann_json
           TEST_DEPS uc::http_fakes uc::process_fakes)
if(BUILD_TESTING)
  target_link_libraries(uc_docker_fakes PUBLIC uc::base_fakes)
endif()

uc_library(events PUBLIC uc::event_messages uc::replicas uc::grpc_peers
           PRIVATE uc::event_services  uc::resolver uc::rpc
           TEST_DEPS uc::docker_fakes uc::event_text uc::store_fakes nlohmann_json::nlohmann_json)

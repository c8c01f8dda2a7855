uc_library(events PUBLIC uc::event_messages uc::replicas uc::tls
           PRIVATE uc::event_services uc::grpc_peers uc::ports uc::resolver uc::rpc
           TEST_DEPS uc::docker_fakes uc::event_text uc::store_fakes nlohmann_json::nlohmann_json)

uc_library(events PUBLIC uc::event_messages uc::replicas uc::trust
           PRIVATE uc::event_services uc::grpc_peers uc::mesh uc::resolver uc::rpc
           TEST_DEPS uc::docker_fakes uc::event_text uc::store_fakes nlohmann_json::nlohmann_json)

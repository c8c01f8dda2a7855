uc_library(events PUBLIC uc::event_messages uc::replicas uc::trust
           PRIVATE uc::event_services uc::mesh uc::peers uc::resolver uc::rpc
           TEST_DEPS uc::docker_fakes uc::event_text uc::store_fakes nlohmann_json::nlohmann_json)

uc_static_archives(third_party::grpc_reflection grpc++_reflection)
target_link_libraries(third_party::grpc_reflection INTERFACE third_party::grpc)
uc_library(api PUBLIC uc::daemon uc::init
           PRIVATE
             uc::backups
             uc::blobs
             uc::daemon_services
             uc::event_services
             uc::events
             uc::health_services
             uc::images
             uc::join
             uc::lifecycle
             uc::metrics
             uc::pushes
             uc::resolver
             uc::retention
             uc::storage
             uc::revisions
             uc::rpc
             uc::streams
             uc::tasks
             uc::maintenance
             uc::webhooks
             third_party::grpc_reflection
           TEST_DEPS uc::store_fakes)

uc_library(api PUBLIC uc::daemon
           PRIVATE
             uc::daemon_services
             uc::event_services
             uc::events
             uc::images
             uc::join
             uc::resolver
             uc::revisions
             uc::rpc
             uc::streams
             uc::upkeep
             uc::webhooks
           TEST_DEPS uc::store_fakes)

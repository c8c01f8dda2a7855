uc_library(api PUBLIC uc::daemon
           PRIVATE
             uc::daemon_services
             uc::images
             uc::join
             uc::notes
             uc::resolver
             uc::revisions
             uc::rpc
             uc::secrets
             uc::upkeep
           TEST_DEPS uc::store_fakes)

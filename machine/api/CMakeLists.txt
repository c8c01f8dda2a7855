uc_library(api PUBLIC uc::daemon PRIVATE uc::rpc uc::daemon_services uc::images uc::notes uc::resolver
           uc::revisions uc::secrets TEST_DEPS uc::store_fakes)

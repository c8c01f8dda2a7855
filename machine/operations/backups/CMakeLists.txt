uc_library(backups PUBLIC uc::replicas uc::restic uc::storage PRIVATE uc::resolver uc::streams
           TEST_DEPS uc::store_fakes)

uc_library(blobs PUBLIC uc::images uc::peers uc::store uc::volumes PRIVATE uc::archive
           TEST_DEPS uc::store_fakes)

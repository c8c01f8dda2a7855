uc_library(host_setup PUBLIC uc::base)

uc_library(ports PUBLIC uc::base)

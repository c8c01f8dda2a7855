uc_library(process PUBLIC uc::base)

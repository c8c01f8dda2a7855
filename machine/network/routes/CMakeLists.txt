uc_library(routes PUBLIC uc::base)

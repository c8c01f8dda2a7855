uc_library(interfaces PUBLIC uc::base PRIVATE uc::ports)

uc_library(relay PUBLIC uc::process PRIVATE uc::firewall uc::ports)

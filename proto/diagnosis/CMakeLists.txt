uc_library(diagnosis PUBLIC uc::proto)

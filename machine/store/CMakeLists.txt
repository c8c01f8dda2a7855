uc_library(store PUBLIC uc::local uc::proto uc::daemon_messages)
uc_add_subfolders()

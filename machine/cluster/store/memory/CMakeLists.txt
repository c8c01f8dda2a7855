uc_library(memory_store PUBLIC uc::store)

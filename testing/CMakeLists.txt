uc_library(testing PUBLIC uc::client PRIVATE uc::control uc::memory_store)

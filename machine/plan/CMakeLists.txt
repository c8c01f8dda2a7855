uc_library(plan PUBLIC uc::proto PRIVATE uc::dns uc::resolver)

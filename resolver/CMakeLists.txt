uc_library(resolver PUBLIC uc::proto PRIVATE third_party::re2)

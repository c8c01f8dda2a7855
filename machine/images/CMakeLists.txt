uc_library(images PUBLIC uc::docker uc::peers PRIVATE uc::resolver)

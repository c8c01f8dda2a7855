uc_library(snippets PUBLIC uc::peers uc::routes PRIVATE uc::resolver)

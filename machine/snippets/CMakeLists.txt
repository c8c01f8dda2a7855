uc_library(snippets PUBLIC uc::peers uc::routes PRIVATE uc::dns uc::resolver
           TEST_DEPS uc::store_fakes uc::peers_fakes)

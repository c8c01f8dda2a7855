uc_library(haproxy PUBLIC uc::process uc::routes
           TEST_DEPS uc::http uc::process_fakes uc::tls)

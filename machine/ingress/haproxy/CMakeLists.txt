uc_library(haproxy PUBLIC uc::process uc::routes PRIVATE uc::http
           TEST_DEPS uc::process_fakes uc::tls)

pkg_check_modules(UC_LDNS REQUIRED ldns)
uc_static_archives(third_party::ldns ldns)
target_link_libraries(third_party::ldns INTERFACE OpenSSL::SSL)

uc_library(dns PUBLIC uc::process uc::routes
           PRIVATE uc::dns_messages uc::ports uc::proto third_party::ldns TEST_DEPS uc::process_fakes)

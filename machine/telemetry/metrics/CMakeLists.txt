# Few machines have libmicrohttpd, so it is linked statically. Debian builds it with GnuTLS, which
# Debian's and Ubuntu's libcurl loads already.
pkg_check_modules(UC_GNUTLS REQUIRED IMPORTED_TARGET GLOBAL gnutls)
uc_static_archives(third_party::microhttpd microhttpd)
target_link_libraries(third_party::microhttpd INTERFACE PkgConfig::UC_GNUTLS)

uc_library(metrics PUBLIC uc::docker uc::process uc::store
           PRIVATE uc::ports nlohmann_json::nlohmann_json third_party::microhttpd
           TEST_DEPS uc::docker_fakes uc::process_fakes uc::store_fakes)

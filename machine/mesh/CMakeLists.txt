# Every distribution has this library, for iproute2 needs it.
pkg_check_modules(UC_MNL REQUIRED IMPORTED_TARGET GLOBAL libmnl)
uc_library(mesh PUBLIC uc::process uc::routes PRIVATE OpenSSL::Crypto PkgConfig::UC_MNL
           TEST_DEPS uc::process_fakes)

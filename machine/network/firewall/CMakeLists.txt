# Every distribution has this library, because iproute2 needs it.
pkg_check_modules(UC_MNL REQUIRED IMPORTED_TARGET GLOBAL libmnl)
uc_library(firewall PUBLIC uc::routes PRIVATE uc::interfaces uc::ports uc::process PkgConfig::UC_MNL)

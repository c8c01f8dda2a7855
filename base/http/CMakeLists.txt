find_package(CURL REQUIRED)
uc_library(http PUBLIC uc::base PRIVATE CURL::libcurl)

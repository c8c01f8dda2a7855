uc_library(rpc PUBLIC uc::proto uc::api_services)

find_package(CLI11 REQUIRED)
uc_add_subfolders()
uc_library(aws_cli PUBLIC uc::aws_watch PRIVATE CLI11::CLI11)
uc_program(uc-aws main.cc uc::aws_cli uc::compose uc::rpc)

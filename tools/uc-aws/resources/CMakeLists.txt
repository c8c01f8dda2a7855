uc_library(aws_resources PUBLIC uc::aws_api TEST_DEPS uc::aws_api_fakes)

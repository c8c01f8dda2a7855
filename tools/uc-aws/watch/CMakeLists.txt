uc_library(aws_watch PUBLIC uc::aws_resources uc::client TEST_DEPS uc::aws_api_fakes)

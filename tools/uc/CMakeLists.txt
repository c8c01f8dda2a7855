find_package(CLI11 REQUIRED)
uc_library(cli SUBFOLDERS framework output commands commands/* commands/*/*
           PUBLIC uc::client uc::builder uc::compose
           PRIVATE uc::event_text CLI11::CLI11 nlohmann_json::nlohmann_json
           TEST_DEPS uc::client_fakes)
uc_program(uc main.cc uc::cli uc::rpc)

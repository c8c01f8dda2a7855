# Docker Compose's YAML parser is a port of libyaml, so the two accept the same files.
uc_static_archives(third_party::libyaml yaml)
find_package(LibArchive REQUIRED)

uc_library(compose PUBLIC uc::proto PRIVATE uc::resolver LibArchive::LibArchive third_party::libyaml
           third_party::re2 nlohmann_json::nlohmann_json)
if(BUILD_TESTING)
  target_compile_definitions(compose_test PRIVATE
                             UC_SUPPORT_PAGE="${PROJECT_SOURCE_DIR}/docs/reference/compose-keys.md")
endif()

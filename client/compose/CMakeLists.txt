# Docker Compose's YAML parser is a port of libyaml, so the two accept the same files.
uc_static_archives(third_party::libyaml yaml)

uc_library(compose PUBLIC uc::proto PRIVATE uc::resolver third_party::libyaml third_party::re2)
if(BUILD_TESTING)
  target_compile_definitions(compose_test PRIVATE
                             UC_COMPOSE_MANUAL="${PROJECT_SOURCE_DIR}/docs/compose.md")
endif()

# Docker Compose's YAML parser is a port of libyaml, so the two accept the same files.
uc_static_archives(third_party::libyaml yaml)
uc_library(compose_text PUBLIC uc::base nlohmann_json::nlohmann_json
           PRIVATE uc::resolver third_party::libyaml third_party::re2)

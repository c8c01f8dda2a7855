uc_library(proxy PUBLIC uc::caddy uc::dns uc::haproxy uc::store
           PRIVATE uc::certificates uc::handover uc::proto
           TEST_DEPS uc::haproxy_fakes uc::process_fakes)

# Defines the SDK as other projects see it, whether it is installed or comes through FetchContent.

# The SDK's headers. Each has a row in docs/reference/sdk.md. They are installed under uc/,
# together with the headers that they include, and <uc/uc.h> includes them all.
set(headers
    base/cancellation.h
    base/status.h
    base/version.h
    client/backup.h
    client/backups.h
    client/certificates.h
    client/client.h
    client/compose/compose.h
    client/config.h
    client/contexts.h
    client/copy.h
    client/diagnosis.h
    client/events.h
    client/ingress.h
    client/logins.h
    client/logs.h
    client/machines.h
    client/maintenance_pages.h
    client/monitor.h
    client/notes.h
    client/projects.h
    client/proxy.h
    client/pruning.h
    client/registries.h
    client/replica_choice.h
    client/revisions.h
    client/secrets.h
    client/services.h
    client/settings.h
    client/setup.h
    client/streams.h
    client/tasks.h
    client/tokens.h
    client/upgrade.h
    client/upkeep.h
    client/volumes.h
    proto/convert.h
    proto/events/event_text.h
    resolver/resolver.h)

include(Headers.cmake)

set(include_root ${CMAKE_CURRENT_BINARY_DIR}/include)
list(TRANSFORM headers REPLACE ".+" "#include \"uc/\\0\"" OUTPUT_VARIABLE includes)
list(JOIN includes "\n" includes)
configure_file(uc.h.in ${include_root}/uc/uc.h @ONLY)
if(TARGET uc::testing)
  list(APPEND headers testing/cluster.h)
endif()
uc_stage_headers(${include_root}/uc ${headers})

# Every component links uc_base, so the SDK's include path is set there.
target_include_directories(uc_base SYSTEM INTERFACE $<$<NOT:${UC_IS_OURS}>:${include_root}>)
target_compile_features(uc_base INTERFACE cxx_std_20)
target_link_libraries(uc_client INTERFACE $<LINK_ONLY:uc::event_text>)

if(PROJECT_IS_TOP_LEVEL)
  include(Install.cmake)
endif()

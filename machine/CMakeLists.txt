# The daemon's layers, lowest first. A component may link those of its own layer and of lower ones.
set(layers host network cluster ingress containers deploy operations telemetry server)

if(UC_BUILD_DAEMON)
  find_package(PkgConfig REQUIRED)
  list(TRANSFORM layers APPEND /* OUTPUT_VARIABLE components)
else()
  # The SDK's in-memory cluster needs only these.
  set(components
      host/sqlite
      network/routes
      cluster/notes cluster/peers cluster/secrets cluster/store
      ingress/snippets
      deploy/admission deploy/plan deploy/revisions deploy/rollout
      server/control)
endif()
uc_add_subfolders(${components})
uc_check_layers(${layers})

set(generated ${PROJECT_BINARY_DIR}/generated)

# uc_proto_library(NAME [SERVICES] FILES file... DEPS lib...) makes the library uc::NAME from the
# messages of the given .proto files or, with SERVICES, from their gRPC stubs.
function(uc_proto_library name)
  cmake_parse_arguments(ARG "SERVICES" "" "FILES;DEPS" ${ARGN})
  set(out ${generated}/${name})
  file(MAKE_DIRECTORY ${out})
  if(ARG_SERVICES)
    set(suffix grpc.pb)
    set(flags --grpc_out=${out} --plugin=protoc-gen-grpc=${UC_GRPC_PLUGIN})
  else()
    set(suffix pb)
    set(flags --cpp_out=${out})
  endif()
  add_library(uc_${name} STATIC EXCLUDE_FROM_ALL)
  add_library(uc::${name} ALIAS uc_${name})
  set(sources)
  foreach(file IN LISTS ARG_FILES)
    set(outputs ${out}/${file}.${suffix}.cc ${out}/${file}.${suffix}.h)
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND ${UC_PROTOC} -I . ${flags} ${file}.proto
      DEPENDS ${file}.proto
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    list(APPEND sources ${outputs})
  endforeach()
  if(ARG_SERVICES)
    uc_compile_together(uc_${name} ${sources})
  else()
    # Generated message files define the same static names, so they cannot be compiled as one unit.
    target_sources(uc_${name} PRIVATE ${sources})
    set_target_properties(uc_${name} PROPERTIES UNITY_BUILD OFF)
  endif()
  target_include_directories(uc_${name} SYSTEM PUBLIC ${out})
  target_link_libraries(uc_${name} PUBLIC ${ARG_DEPS})
endfunction()

# The public API.
set(api_services
    uc/v1/admin
    uc/v1/backup
    uc/v1/blob
    uc/v1/cluster
    uc/v1/event
    uc/v1/image
    uc/v1/ingress
    uc/v1/lifecycle
    uc/v1/monitor
    uc/v1/note
    uc/v1/revision
    uc/v1/secret
    uc/v1/setup
    uc/v1/stream
    uc/v1/task
    uc/v1/token
    uc/v1/upkeep
    uc/v1/volume)
set(api_protos uc/v1/spec uc/v1/machine uc/v1/replica uc/v1/query uc/v1/plan ${api_services})
set(UC_API_PROTOS ${api_protos} CACHE INTERNAL "The public API, which the SDK installs")
uc_proto_library(api_messages FILES ${api_protos} DEPS third_party::protobuf)
uc_proto_library(api_services SERVICES FILES ${api_services}
                 DEPS uc::api_messages third_party::grpc)

# The internal messages that daemons store, and exchange with each other and with etcd
# and containerd.
uc_proto_library(daemon_messages FILES uc/v1/records uc/v1/local uc/v1/peer uc/v1/volume_task
                 DEPS uc::api_messages)
uc_proto_library(daemon_services SERVICES FILES uc/v1/peer uc/v1/volume_task
                 DEPS uc::daemon_messages
                 third_party::grpc)
uc_proto_library(event_messages FILES uc/v1/event_journal DEPS uc::api_messages)
uc_proto_library(event_services SERVICES FILES uc/v1/event_journal
                 DEPS uc::event_messages third_party::grpc)
uc_proto_library(dns_messages FILES uc/v1/dns_table DEPS third_party::protobuf)
uc_proto_library(health_messages FILES grpc/health/v1/health DEPS third_party::protobuf)
uc_proto_library(health_services SERVICES FILES grpc/health/v1/health
                 DEPS uc::health_messages third_party::grpc)
uc_proto_library(containerd_messages FILES containerd/content DEPS third_party::protobuf)
uc_proto_library(containerd_services SERVICES FILES containerd/content
                 DEPS uc::containerd_messages third_party::grpc)
uc_proto_library(etcd_messages FILES etcd/etcd DEPS third_party::protobuf)
uc_proto_library(etcd_services SERVICES FILES etcd/etcd DEPS uc::etcd_messages third_party::grpc)

uc_library(proto PUBLIC uc::base uc::api_messages)
uc_add_subfolders()

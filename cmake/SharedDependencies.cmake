# Replaces most of Dependencies.cmake when only the client is built, on any system. It links the
# system's shared libraries. Inside another project, which must not get a second copy of any, it
# links that project's targets if it has them.

if(NOT TARGET protobuf::libprotobuf)
  find_package(Protobuf REQUIRED)
endif()
if(NOT TARGET gRPC::grpc++)
  find_package(gRPC CONFIG REQUIRED)
endif()
if(NOT TARGET absl::status)
  find_package(absl CONFIG REQUIRED)
endif()

function(_uc_interface_target target)
  add_library(${target} INTERFACE IMPORTED)
  target_link_libraries(${target} INTERFACE ${ARGN})
endfunction()

function(uc_static_archives target name)
  find_library(UC_LIBRARY_${name} ${name} REQUIRED)
  _uc_interface_target(${target} ${UC_LIBRARY_${name}})
endfunction()

_uc_interface_target(third_party::absl ${UC_ABSL_TARGETS} Threads::Threads)
_uc_interface_target(third_party::protobuf protobuf::libprotobuf)
_uc_interface_target(third_party::grpc gRPC::grpc++ third_party::protobuf third_party::absl)
if(TARGET re2::re2)
  _uc_interface_target(third_party::re2 re2::re2)
else()
  uc_static_archives(third_party::re2 re2)
endif()

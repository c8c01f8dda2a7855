# Finds the libraries that several components share. A library that only one component needs is
# found in that component's CMakeLists.txt.

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_program(UC_PROTOC protoc REQUIRED)
find_program(UC_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# The parts of Abseil that the SDK uses directly. They pull in the rest.
set(UC_ABSL_TARGETS absl::cord absl::flat_hash_map absl::random_random absl::status absl::statusor
    absl::str_format absl::strings absl::synchronization absl::time)

if(NOT UC_BUILD_DAEMON)
  include(${CMAKE_CURRENT_LIST_DIR}/SharedDependencies.cmake)
  return()
endif()

# Defines `target` as the static archives that the other arguments name. gRPC, Protobuf and Abseil
# are linked statically so that the programs start quickly and run on other distributions.
function(uc_static_archives target)
  set(archives)
  foreach(name IN LISTS ARGN)
    find_library(UC_ARCHIVE_${name} lib${name}.a REQUIRED)
    list(APPEND archives ${UC_ARCHIVE_${name}})
  endforeach()
  list(JOIN archives "," archives)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(${target} INTERFACE "$<LINK_GROUP:RESCAN,${archives}>" Threads::Threads)
endfunction()

# Link all of Abseil except its flags and test helpers; the linker takes only what is used.
# pkg-config could name the archives too, but needs many seconds to walk their graph.
find_library(UC_ARCHIVE_absl_base libabsl_base.a REQUIRED)
cmake_path(GET UC_ARCHIVE_absl_base PARENT_PATH absl_folder)
file(GLOB absl_archives RELATIVE ${absl_folder} ${absl_folder}/libabsl_*.a)
list(FILTER absl_archives EXCLUDE REGEX "flags|test")
list(TRANSFORM absl_archives REPLACE "^lib(.*)\\.a$" "\\1")
uc_static_archives(third_party::absl ${absl_archives})

uc_static_archives(third_party::re2 re2)

uc_static_archives(third_party::protobuf protobuf)
target_link_libraries(third_party::protobuf INTERFACE ZLIB::ZLIB)

uc_static_archives(third_party::grpc grpc++ grpc gpr upb address_sorting cares)
target_link_libraries(third_party::grpc INTERFACE third_party::protobuf third_party::re2
                      third_party::absl OpenSSL::SSL)
# gRPC needs zlib too. CMake may put zlib ahead of gRPC's group, where GNU ld would drop it.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lz")

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
endif()

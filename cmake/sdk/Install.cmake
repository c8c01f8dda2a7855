# Installs the SDK: the headers, an archive for each target, and the files for CMake and pkg-config.
# The archives hold only our own code, and those files link the system's shared libraries, so a
# program that uses gRPC or Protobuf itself gets only one copy of each.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME libuc-dev)

# Makes libuc-NAME.a from the component NAME and the components that it links, except any that an
# earlier archive already holds.
set(archived)
function(uc_sdk_archive name)
  add_library(uc_${name}_archive STATIC)
  set_target_properties(uc_${name}_archive PROPERTIES OUTPUT_NAME uc-${name} LINKER_LANGUAGE CXX)
  set(pending uc_${name})
  while(pending)
    list(POP_FRONT pending component)
    if(component IN_LIST archived)
      continue()
    endif()
    list(APPEND archived ${component})
    target_sources(uc_${name}_archive PRIVATE $<TARGET_OBJECTS:${component}>)
    add_dependencies(uc_${name}_archive ${component})
    get_target_property(linked ${component} LINK_LIBRARIES)
    list(FILTER linked INCLUDE REGEX "^uc::")
    list(TRANSFORM linked REPLACE "^uc::" "uc_")
    list(APPEND pending ${linked} ${ARGN})
  endwhile()
  set(archived ${archived} PARENT_SCOPE)
  install(TARGETS uc_${name}_archive)
endfunction()

# Installs NAME.pc.
function(uc_pkg_config name description requires libs)
  file(RELATIVE_PATH prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  string(REGEX REPLACE "/$" "" prefix ${prefix})
  configure_file(uc.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# gRPC and Abseil are not in `Requires`, because pkg-config needs many seconds to walk their graph.
find_library(UC_ABSL_BASE absl_base REQUIRED)
cmake_path(GET UC_ABSL_BASE PARENT_PATH absl_folder)
cmake_path(GET UC_ABSL_BASE EXTENSION LAST_ONLY absl_suffix)
file(GLOB absl_flags RELATIVE ${absl_folder} ${absl_folder}/libabsl_*${absl_suffix})
list(FILTER absl_flags EXCLUDE REGEX "flags|test|\\.[0-9]")
list(TRANSFORM absl_flags REPLACE "^lib(.*)\\.[a-z]+$" "-l\\1")
list(JOIN absl_flags " " absl_flags)
include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--push-state,--as-needed,--pop-state UC_LINKS_AS_NEEDED)
if(UC_LINKS_AS_NEEDED)
  set(absl_flags "-Wl,--push-state,--as-needed ${absl_flags} -Wl,--pop-state")
endif()

uc_sdk_archive(resolver)
uc_pkg_config(uc-resolver "Validates and resolves uc's service specs" "protobuf re2 libcrypto"
              "-luc-resolver ${absl_flags}")
uc_sdk_archive(client uc_event_text)
uc_pkg_config(uc-client "Deploys to a uc cluster, and looks after it"
              "uc-resolver libarchive yaml-0.1" "-luc-client -lgrpc++ -lgrpc -lgpr")
uc_pkg_config(uc "Another name for uc-client" uc-client "")
if(TARGET uc::testing)
  uc_sdk_archive(testing)
  uc_pkg_config(uc-testing "A uc cluster in memory, for tests" "uc-client sqlite3" -luc-testing)
endif()

install(DIRECTORY ${include_root}/uc TYPE INCLUDE)
foreach(proto IN LISTS UC_API_PROTOS)
  install(FILES ${PROJECT_SOURCE_DIR}/proto/${proto}.proto
                ${PROJECT_BINARY_DIR}/generated/api_messages/${proto}.pb.h
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/uc/v1)
endforeach()

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ucConfig.cmake.in ucConfig.cmake @ONLY)
write_basic_package_version_file(ucConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ucConfig.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/ucConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/uc)

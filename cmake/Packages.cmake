# Defines what `cmake --install` and `cpack` make of the programs. Each install component becomes a
# .deb. The SDK's component is defined in cmake/sdk/Install.cmake.

include(GNUInstallDirs)

install(TARGETS uc COMPONENT uc)
set(CPACK_COMPONENTS_ALL uc libuc-dev)
if(UC_BUILD_DAEMON)
  install(TARGETS uc-aws COMPONENT uc)
  install(TARGETS ucd COMPONENT ucd)
  install(FILES NOTICE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ucd COMPONENT ucd)
  list(APPEND CPACK_COMPONENTS_ALL ucd)
endif()

# A ucd for the other CPU becomes the package ucd-arm64 or ucd-amd64. uc finds it in ../lib/uc.
set(UC_OTHER_DAEMON "" CACHE FILEPATH "A ucd of this version for the other CPU, to package too")
set(daemons "ucd (= ${PROJECT_VERSION})")
if(UC_OTHER_DAEMON)
  set(other ucd-arm64)
  if(UC_ARCHITECTURE STREQUAL arm64)
    set(other ucd-amd64)
  endif()
  install(PROGRAMS ${UC_OTHER_DAEMON} DESTINATION lib/uc RENAME ${other} COMPONENT ${other})
  install(FILES NOTICE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/${other} COMPONENT ${other})
  list(APPEND CPACK_COMPONENTS_ALL ${other})
  string(APPEND daemons ", ${other} (= ${PROJECT_VERSION})")
  string(TOUPPER CPACK_DEBIAN_${other} prefix)
  set(${prefix}_PACKAGE_NAME ${other})
  set(${prefix}_PACKAGE_ARCHITECTURE all)
  set(${prefix}_PACKAGE_SHLIBDEPS OFF)
  set(${prefix}_PACKAGE_DEPENDS "uc (= ${PROJECT_VERSION})")
  set(${prefix}_DESCRIPTION "The daemon that `uc machine init` copies to a machine with that CPU.")
endif()

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/${component} RENAME copyright
          COMPONENT ${component})
endforeach()
install(FILES README.md TYPE DOC COMPONENT uc)
install(DIRECTORY docs TYPE DOC COMPONENT uc)

install(CODE "set(uc \"$<TARGET_FILE:uc>\")
              set(work \"${PROJECT_BINARY_DIR}/help\")
              set(data \"${CMAKE_INSTALL_DATADIR}\")
              set(manual \"${CMAKE_INSTALL_MANDIR}\")
              include(\"${CMAKE_CURRENT_LIST_DIR}/InstallHelp.cmake\")"
        COMPONENT uc)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME uc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The uc authors" CACHE STRING "The packages' maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_UC_PACKAGE_NAME uc)
set(CPACK_DEBIAN_UC_DESCRIPTION "The command line, with its manual pages and completions.")
set(CPACK_DEBIAN_UC_PACKAGE_DEPENDS openssh-client)
set(CPACK_DEBIAN_UC_PACKAGE_RECOMMENDS "${daemons}")
set(CPACK_DEBIAN_UC_PACKAGE_SUGGESTS "docker.io | docker-ce-cli, git")

# The ucd package depends on neither HAProxy nor Caddy, because their packages would start their own
# services.
set(CPACK_DEBIAN_UCD_PACKAGE_NAME ucd)
set(CPACK_DEBIAN_UCD_PACKAGE_SUGGESTS lego)
set(CPACK_DEBIAN_UCD_DESCRIPTION
    "The daemon that `uc machine init` copies to a machine. The package starts no service.")

# The SDK's archives work only with the releases of these C++ libraries that they were compiled
# against.
set(depends libarchive-dev libsqlite3-dev libssl-dev libyaml-dev pkgconf protobuf-compiler-grpc)
foreach(package libabsl-dev libgrpc++-dev libprotobuf-dev libre2-dev)
  execute_process(COMMAND dpkg-query --show --showformat=\${source:Upstream-Version} ${package}
                  OUTPUT_VARIABLE version ERROR_QUIET)
  if(version)
    list(APPEND depends "${package} (>= ${version})" "${package} (<< ${version}.1~)")
  else()
    list(APPEND depends ${package})
  endif()
endforeach()
list(JOIN depends ", " CPACK_DEBIAN_LIBUC-DEV_PACKAGE_DEPENDS)
set(CPACK_DEBIAN_LIBUC-DEV_PACKAGE_NAME libuc-dev)
set(CPACK_DEBIAN_LIBUC-DEV_DESCRIPTION "The C++ SDK, for CMake and pkg-config.")
set(CPACK_DEBIAN_LIBUC-DEV_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_LIBUC-DEV_PACKAGE_SECTION libdevel)

include(CPack)

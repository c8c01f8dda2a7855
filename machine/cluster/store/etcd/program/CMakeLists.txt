# ucd carries its etcd, so that all machines run one version whatever their distributions have.
set(UC_ETCD "" CACHE FILEPATH "The etcd 3.5 to put into ucd; by default Debian 13's is fetched")
set(etcd ${UC_ETCD})
if(NOT UC_ETCD)
  set(etcd ${CMAKE_CURRENT_BINARY_DIR}/package/usr/bin/etcd)
  add_custom_command(OUTPUT ${etcd}
                     COMMAND ${PROJECT_SOURCE_DIR}/tools/fetch-debian trixie ${UC_ARCHITECTURE}
                             fetched etcd-server
                     COMMAND ${CMAKE_COMMAND} -E copy fetched/usr/bin/etcd ${etcd}
                     COMMAND ${CMAKE_COMMAND} -E rm -r fetched)
endif()
set(checksum ${CMAKE_CURRENT_BINARY_DIR}/etcd.sha256)
add_custom_command(OUTPUT ${checksum} COMMAND sha256sum < ${etcd} > ${checksum} DEPENDS ${etcd})

uc_library(etcd_program PUBLIC uc::base)
target_sources(uc_etcd_program PRIVATE ${checksum})
target_compile_definitions(uc_etcd_program PRIVATE UC_ETCD="${etcd}" UC_ETCD_SHA256="${checksum}")
set_source_files_properties(etcd_program.cc ${PROJECT_BINARY_DIR}/units/uc_etcd_program.cc
                            PROPERTIES OBJECT_DEPENDS ${checksum})

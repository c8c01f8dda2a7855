# Each layer links only those before it. This folder is on top: it has the key table, whose rows
# name functions of all the layers, and hands that table down to them.
uc_add_subfolders(text load convert)
uc_library(compose PUBLIC uc::compose_convert PRIVATE uc::resolver)
if(BUILD_TESTING)
  target_link_libraries(uc_compose_fakes PUBLIC uc::base_fakes)
  target_compile_definitions(compose_test PRIVATE
                             UC_SUPPORT_PAGE="${PROJECT_SOURCE_DIR}/docs/reference/compose-keys.md")
endif()

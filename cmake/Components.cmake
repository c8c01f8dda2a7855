# A component is a folder: one library from its sources, and one test program from the folder that
# mirrors it under tests/.

# Whether the target that is being compiled is one of this project's. Any other sees none of our
# folders, and gets the SDK's headers in their place: see cmake/sdk/CMakeLists.txt.
set(UC_IS_OURS $<BOOL:$<TARGET_PROPERTY:UC_OURS>>)

# Adds the named folders, or with no names every folder here, that have a CMakeLists.txt.
function(uc_add_subfolders)
  set(patterns ${ARGN})
  if(NOT patterns)
    set(patterns *)
  endif()
  foreach(pattern IN LISTS patterns)
    file(GLOB lists CONFIGURE_DEPENDS ${pattern}/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory(${folder})
    endforeach()
  endforeach()
endfunction()

# Gives `target` an include root that holds links to the headers of `folder` and nothing else. A
# file can therefore include only what its target links, which is how folders depend one way.
function(_uc_expose_headers target scope folder)
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       ${PROJECT_SOURCE_DIR}/${folder}/*.h)
  file(REMOVE_RECURSE ${root})
  file(MAKE_DIRECTORY ${root}/${folder})
  foreach(header IN LISTS headers)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${root}/${header} SYMBOLIC)
  endforeach()
  target_include_directories(${target} ${scope} $<${UC_IS_OURS}:${root}>)
endfunction()

# Compiles the .cc files among the arguments as one unit, since most of a file's time goes to the
# headers of gRPC and Protobuf. -DCMAKE_UNITY_BUILD=OFF compiles them one by one. CMake's own units
# hold absolute paths, with which checkouts would share no cache.
function(uc_compile_together target)
  target_sources(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  list(FILTER ARGN INCLUDE REGEX "\\.cc$")
  if(NOT ARGN OR (DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD))
    return()
  endif()
  set_source_files_properties(${ARGN} PROPERTIES HEADER_FILE_ONLY ON)
  set(text)
  foreach(source IN LISTS ARGN)
    file(RELATIVE_PATH path ${PROJECT_BINARY_DIR}/units ${source})
    string(APPEND text "#include \"${path}\"\n")
  endforeach()
  set(unit ${PROJECT_BINARY_DIR}/units/${target}.cc)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${text}" @ONLY)
  target_sources(${target} PRIVATE ${unit})
  # GCC takes an included file for a header, which must not use an anonymous namespace's types.
  set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS
                              $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Adds the sources of `folder`, but for a main.cc, to `target`.
function(_uc_add_sources target scope folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc
       ${PROJECT_SOURCE_DIR}/${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  set_target_properties(${target} PROPERTIES UC_OURS ON)
  uc_compile_together(${target} ${sources})
  target_compile_options(${target} PRIVATE ${UC_WARNINGS})
  _uc_expose_headers(${target} ${scope} ${folder})
endfunction()

# Makes the program NAME_test a test, in the folder tests/, and a part of the target unit-tests.
function(uc_add_test name)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit-tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${UC_TEST_SECONDS})
endfunction()

# uc_library(NAME [PUBLIC lib...] [PRIVATE lib...] [TEST_DEPS lib...])
#
# Makes uc::NAME from this folder. With a tests/FOLDER, also the test program NAME_test; with a
# tests/FOLDER/fakes, also uc::NAME_fakes for other components' tests.
function(uc_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE;TEST_DEPS" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(uc_${name} STATIC)
  add_library(uc::${name} ALIAS uc_${name})
  set_target_properties(uc_${name} PROPERTIES LINKER_LANGUAGE CXX)
  set_property(GLOBAL APPEND PROPERTY UC_LIBRARIES uc_${name})
  _uc_add_sources(uc_${name} PUBLIC ${folder})
  target_link_libraries(uc_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(NOT BUILD_TESTING)
    return()
  endif()

  file(GLOB fakes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/fakes/*.cc)
  if(fakes)
    add_library(uc_${name}_fakes STATIC)
    add_library(uc::${name}_fakes ALIAS uc_${name}_fakes)
    _uc_add_sources(uc_${name}_fakes PUBLIC tests/${folder}/fakes)
    target_link_libraries(uc_${name}_fakes PUBLIC uc_${name} GTest::gmock)
    list(APPEND ARG_TEST_DEPS uc_${name}_fakes)
  endif()

  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cc)
  if(tests)
    add_executable(${name}_test)
    _uc_add_sources(${name}_test PRIVATE tests/${folder})
    target_link_libraries(${name}_test PRIVATE uc_${name} ${ARG_PRIVATE} ${ARG_TEST_DEPS}
                          uc::base_fakes GTest::gmock_main)
    uc_add_test(${name})
  endif()
endfunction()

# Sets `result` to the position in `layers` of the subfolder that holds `target`, or to -1.
function(_uc_layer_of result target layers)
  get_target_property(folder ${target} SOURCE_DIR)
  file(RELATIVE_PATH folder ${CMAKE_CURRENT_SOURCE_DIR} ${folder})
  string(REGEX REPLACE "/.*" "" layer "${folder}")
  list(FIND layers "${layer}" position)
  set(${result} ${position} PARENT_SCOPE)
endfunction()

# uc_check_layers(SUBFOLDER...) fails if a library in one of them links a library in a later one.
function(uc_check_layers)
  get_property(libraries GLOBAL PROPERTY UC_LIBRARIES)
  foreach(library IN LISTS libraries)
    _uc_layer_of(own ${library} "${ARGN}")
    get_target_property(linked ${library} LINK_LIBRARIES)
    list(FILTER linked INCLUDE REGEX "^uc::")
    foreach(dependency IN LISTS linked)
      _uc_layer_of(other ${dependency} "${ARGN}")
      if(other GREATER own)
        message(FATAL_ERROR "${library} links ${dependency}, which is in a higher layer. "
                            "docs/design/architecture.md gives the order.")
      endif()
    endforeach()
  endforeach()
endfunction()

# uc_program(NAME SOURCE lib...) builds bin/NAME.
function(uc_program name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES UC_OURS ON)
  target_compile_options(${name} PRIVATE ${UC_WARNINGS})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

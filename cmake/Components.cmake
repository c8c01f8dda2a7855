# The functions that define components. A component is a folder: its sources make one library, and
# the folder that mirrors it under tests/ makes one test program.

# True if the target that is being compiled belongs to this project. Any other target sees none of
# our folders, and gets the SDK's headers instead: see cmake/sdk/CMakeLists.txt.
set(UC_IS_OURS $<BOOL:$<TARGET_PROPERTY:UC_OURS>>)

# Adds each named subfolder that has a CMakeLists.txt. With no names, it considers every subfolder.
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

# Gives `target` an include root that holds links to the headers among the arguments and nothing
# else. A file can therefore include only what its target links, so the compiler enforces the
# dependencies between folders.
function(_uc_expose_headers target scope)
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  list(FILTER ARGN INCLUDE REGEX "\\.h$")
  file(REMOVE_RECURSE ${root})
  foreach(header IN LISTS ARGN)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${header})
    cmake_path(GET path PARENT_PATH folder)
    file(MAKE_DIRECTORY ${root}/${folder})
    file(CREATE_LINK ${header} ${root}/${path} SYMBOLIC)
  endforeach()
  target_include_directories(${target} ${scope} $<${UC_IS_OURS}:${root}>)
endfunction()

# Compiles the .cc files among the arguments as one unit, since most of a file's compile time goes
# to the headers of gRPC and Protobuf. -DCMAKE_UNITY_BUILD=OFF compiles them one by one. CMake's own
# unity files are not used: they hold absolute paths, so checkouts could not share a compiler cache.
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
  # GCC treats an included file as a header, and would warn when it uses an anonymous namespace's
  # types.
  set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS
                              $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# Sets `result` to the files that match `pattern` in `folder` and in the given subfolders.
function(_uc_glob result pattern folder)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/${folder}/\\0/${pattern}")
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/${pattern} ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Adds the sources of `folder` and of the given subfolders, except main.cc, to `target`.
function(_uc_add_sources target scope folder)
  _uc_glob(sources *.cc ${folder} ${ARGN})
  _uc_glob(headers *.h ${folder} ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  set_target_properties(${target} PROPERTIES UC_OURS ON)
  uc_compile_together(${target} ${sources} ${headers})
  target_compile_options(${target} PRIVATE ${UC_WARNINGS})
  _uc_expose_headers(${target} ${scope} ${headers})
endfunction()

# Registers the program NAME_test as a test, builds it into tests/, and adds it to the target
# unit-tests.
function(uc_add_test name)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit-tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES TIMEOUT ${UC_TEST_SECONDS})
endfunction()

# uc_library(NAME [SUBFOLDERS pattern...] [PUBLIC lib...] [PRIVATE lib...] [TEST_DEPS lib...])
#
# Makes the library uc::NAME from this folder. If tests/FOLDER has sources, it also makes the test
# program NAME_test. If tests/FOLDER/fakes has sources, it also makes uc::NAME_fakes, for the tests
# of other components. SUBFOLDERS makes the sources and the tests in these subfolders a part of the
# same library and test program.
function(uc_library name)
  cmake_parse_arguments(ARG "" "" "SUBFOLDERS;PUBLIC;PRIVATE;TEST_DEPS" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(uc_${name} STATIC)
  add_library(uc::${name} ALIAS uc_${name})
  set_target_properties(uc_${name} PROPERTIES LINKER_LANGUAGE CXX)
  set_property(GLOBAL APPEND PROPERTY UC_LIBRARIES uc_${name})
  _uc_add_sources(uc_${name} PUBLIC ${folder} ${ARG_SUBFOLDERS})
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

  _uc_glob(tests *.cc tests/${folder} ${ARG_SUBFOLDERS})
  if(tests)
    add_executable(${name}_test)
    _uc_add_sources(${name}_test PRIVATE tests/${folder} ${ARG_SUBFOLDERS})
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

# uc_check_layers(SUBFOLDER...) fails if a library in one of the subfolders links a library in a
# later subfolder.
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

# The Compose target resolves relative paths against this empty folder.
set(empty ${CMAKE_CURRENT_BINARY_DIR}/empty)
file(MAKE_DIRECTORY ${empty})

add_library(fuzz_targets STATIC)
_uc_add_sources(fuzz_targets PUBLIC tests/fuzz)
target_compile_definitions(fuzz_targets PRIVATE UC_TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests"
                           UC_EMPTY_FOLDER="${empty}")
target_link_libraries(fuzz_targets PRIVATE uc::aws_watch uc::compose uc::docker uc::resolver
                      uc::snippets third_party::re2)

uc_program(fuzz_test programs/seeds_test.cc fuzz_targets GTest::gtest_main)
uc_add_test(fuzz)

# uc-fuzz links only in the preset `asan`.
uc_program(uc-fuzz programs/fuzzer.cc fuzz_targets -fsanitize=fuzzer)
set_target_properties(uc-fuzz PROPERTIES EXCLUDE_FROM_ALL ON)

add_executable(sim_test)
_uc_add_sources(sim_test PRIVATE tests/sim)
set_target_properties(sim_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(sim_test PRIVATE uc::replicas uc::resolver uc::rollout uc::plan_fakes GTest::gmock_main)
# The tests run in two halves, so that ctest can run the halves in parallel.
add_test(NAME sim_first COMMAND sim_test --gtest_filter=*FirstHalf*)
add_test(NAME sim_second COMMAND sim_test --gtest_filter=-*FirstHalf*)
set_tests_properties(sim_first sim_second PROPERTIES TIMEOUT 1800 COST 100 LABELS sim)

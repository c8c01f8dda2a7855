find_package(benchmark QUIET)
if(benchmark_FOUND)
  uc_program(uc-benchmarks cases.cc uc::compose uc::resolver uc::plan benchmark::benchmark_main)
endif()

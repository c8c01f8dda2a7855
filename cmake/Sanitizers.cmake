# -DUC_SANITIZE=LIST builds everything with the listed Clang sanitizers. See tools/sanitize.

set(UC_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

set(UC_TEST_SECONDS 300)
if(CMAKE_CROSSCOMPILING)
  set(UC_TEST_SECONDS 1800)
endif()
if(UC_SANITIZE)
  set(UC_TEST_SECONDS 1200)
  # Warnings are switched off here, because the everyday build checks them.
  add_compile_options(-fsanitize=${UC_SANITIZE} -fno-sanitize-recover=all -w)
  add_link_options(-fsanitize=${UC_SANITIZE})
endif()

add_library(sanitizer_options OBJECT EXCLUDE_FROM_ALL tests/sanitizers/options.cc)
if(UC_SANITIZE)
  link_libraries($<TARGET_OBJECTS:sanitizer_options>)
endif()

add_library(grpc_order OBJECT EXCLUDE_FROM_ALL tests/sanitizers/grpc_order.cc)
if(UC_SANITIZE STREQUAL "thread")
  link_libraries($<TARGET_OBJECTS:grpc_order>)
  add_link_options(LINKER:--wrap=grpc_call_start_batch,--wrap=grpc_completion_queue_next)
endif()

cmake_minimum_required(VERSION 3.25)
project(uc VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Runs Compose projects on your own machines")

if(PROJECT_IS_TOP_LEVEL)
  include(CMakeDependentOption)
  option(UC_BUILD_DAEMON "Build more than uc and the SDK: ucd, uc-aws, the lab and uc::testing" ON)
  cmake_dependent_option(BUILD_TESTING "Build the tests" ON UC_BUILD_DAEMON OFF)
  set(with_memory_cluster ${UC_BUILD_DAEMON})
else()
  # Another project gets the SDK alone, and builds only the parts of it that it links.
  set(UC_BUILD_DAEMON OFF)
  set(BUILD_TESTING OFF)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  find_package(SQLite3 QUIET)
  set(with_memory_cluster ${SQLite3_FOUND})
endif()

# The CPU that is built for, as Debian and Docker name it.
string(REPLACE x86_64 amd64 UC_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 UC_ARCHITECTURE ${UC_ARCHITECTURE})

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_custom_target(unit-tests)
  include(cmake/Sanitizers.cmake)
endif()

uc_add_subfolders(base proto resolver client)
if(with_memory_cluster)
  uc_add_subfolders(machine testing)
endif()
uc_add_subfolders(cmake/sdk)
if(PROJECT_IS_TOP_LEVEL)
  uc_add_subfolders(tools examples)
  include(cmake/Packages.cmake)
endif()
if(BUILD_TESTING)
  uc_add_subfolders(tests/fuzz tests/released tests/sim)
endif()

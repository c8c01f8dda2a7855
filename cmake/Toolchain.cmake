# Sets the language level, the warnings, and the tools that keep builds quick.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The SDK may become part of a shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# When uc is built inside another project, that project chooses the remaining settings.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Designated initialisers leave fields at their defaults on purpose.
set(UC_WARNINGS -Wall -Wextra -Werror -Wno-missing-field-initializers)

# The optimiser's warnings differ between compilers, and must not stop a user's build.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  list(REMOVE_ITEM UC_WARNINGS -Werror)
endif()

find_program(UC_CCACHE ccache)
if(UC_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${UC_CCACHE})
endif()

# The daemon runs only on Linux. The client alone is linked with no flag of any one linker.
if(UC_BUILD_DAEMON)
  find_program(UC_MOLD mold)
  if(UC_MOLD AND NOT CMAKE_CROSSCOMPILING)
    add_link_options(-fuse-ld=mold)
  endif()
  add_link_options(LINKER:--as-needed LINKER:--build-id)
endif()

# Runs at install time. It makes `uc` write its manual pages and shell completions into the folder
# `work`, and installs them under the folders `manual` and `data`.

cmake_path(ABSOLUTE_PATH manual BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH data BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
file(REMOVE_RECURSE "${work}")
file(MAKE_DIRECTORY "${work}/man1")

execute_process(COMMAND "${uc}" manual "${work}/man1" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND gzip -9nr "${work}/man1" COMMAND_ERROR_IS_FATAL ANY)
file(GLOB pages "${work}/man1/*")
file(INSTALL DESTINATION "${manual}/man1" TYPE FILE MESSAGE_NEVER FILES ${pages})

# Debian's zsh reads the completions of packages from one folder, and all others from another.
set(zsh_folder site-functions)
if(CMAKE_INSTALL_PREFIX MATCHES "/usr/?$")
  set(zsh_folder vendor-completions)
endif()
set(shells bash zsh fish)
set(folders bash-completion/completions zsh/${zsh_folder} fish/vendor_completions.d)
set(names uc _uc uc.fish)
foreach(shell folder name IN ZIP_LISTS shells folders names)
  execute_process(COMMAND "${uc}" completion ${shell} OUTPUT_FILE "${work}/${name}"
                  COMMAND_ERROR_IS_FATAL ANY)
  file(INSTALL DESTINATION "${data}/${folder}" TYPE FILE FILES "${work}/${name}")
endforeach()

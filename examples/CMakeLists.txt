# sdk/ is a project of its own. Here it is built as any outsider is, against the SDK's headers.
add_compile_options(${UC_WARNINGS})
add_subdirectory(sdk)

set(protos ${PROJECT_SOURCE_DIR}/proto)
set(current ${CMAKE_CURRENT_BINARY_DIR}/api.binpb)
file(GLOB files CONFIGURE_DEPENDS ${protos}/uc/v1/*.proto)
add_custom_command(OUTPUT ${current} DEPENDS ${files}
                   COMMAND ${UC_PROTOC} -I ${protos} --descriptor_set_out=${current} ${files})

uc_program(released_test api_test.cc uc::base third_party::protobuf GTest::gmock_main)
target_sources(released_test PRIVATE ${current})
target_compile_definitions(released_test PRIVATE UC_CURRENT_API="${current}"
                           UC_RELEASED_API="${CMAKE_CURRENT_SOURCE_DIR}/api.binpb")
uc_add_test(released)

uc_library(plan SUBFOLDERS explain PUBLIC uc::proto PRIVATE uc::resolver uc::routes)
if(BUILD_TESTING)
  target_link_libraries(uc_plan_fakes PRIVATE uc::resolver)
endif()

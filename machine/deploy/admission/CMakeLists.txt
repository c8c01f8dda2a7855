uc_library(admission PUBLIC uc::plan uc::store PRIVATE uc::resolver uc::revisions uc::routes)

uc_library(pushes PUBLIC uc::images PRIVATE uc::archive uc::resolver uc::revisions)

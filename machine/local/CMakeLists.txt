find_package(SQLite3 REQUIRED)
uc_library(local PUBLIC uc::base third_party::protobuf PRIVATE SQLite::SQLite3)

find_package(SQLite3 REQUIRED)
uc_library(sqlite PUBLIC uc::base third_party::protobuf PRIVATE SQLite::SQLite3)

#include "machine/host/sqlite/database.h"

#include <sys/stat.h>

#include "base/files.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using Entries = std::map<std::string, std::string>;
constexpr auto kFull = sqlite::Database::Durability::kFull;

TEST(Database, KeepsAnyBytesInAPrivateFile) {
  const ScratchFolder folder;
  const std::string path = folder.path() + "/local.db";
  const std::string odd("\0\xff'", 3);
  ASSERT_OK(sqlite::Database::Open(path, kFull)
                .value()
                ->Apply({{"a/%", odd}, {"a/2", ""}, {"a/3", "x"}, {"b", "x"}}));
  ASSERT_OK_AND_ASSIGN(const auto database, sqlite::Database::Open(path, kFull));
  ASSERT_OK(database->Delete("a/3"));
  EXPECT_EQ(database->List("a/").value(), (Entries{{"a/%", odd}, {"a/2", ""}}));
  ASSERT_OK(database->Replace({{"c", "y"}}));
  EXPECT_EQ(database->List("").value(), (Entries{{"c", "y"}}));
  struct stat file = {};
  ASSERT_EQ(stat(path.c_str(), &file), 0);
  EXPECT_EQ(file.st_mode & 0777, 0600);
}

TEST(Database, RefusesANewerOrDamagedFile) {
  const ScratchFolder folder;
  ASSERT_OK(sqlite::Database::Open(folder.path() + "/local.db", kFull));
  ASSERT_OK_AND_ASSIGN(std::string bytes, ReadFile(folder.path() + "/local.db"));
  // Byte 63 is the low byte of SQLite's user_version.
  bytes.at(63) = sqlite::Database::kFormat + 1;
  EXPECT_THAT(sqlite::Database::Open(folder.Write("newer.db", bytes), kFull).status(),
              StatusIs(absl::StatusCode::kFailedPrecondition, "newer ucd"));
  EXPECT_THAT(
      sqlite::Database::Open(folder.Write("junk.db", std::string(4096, 'x')), kFull).status(),
      StatusIs(absl::StatusCode::kDataLoss, "junk.db"));
}

}  // namespace
}  // namespace uc::testing

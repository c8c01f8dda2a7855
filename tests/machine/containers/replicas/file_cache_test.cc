#include "machine/containers/replicas/file_cache.h"

#include <filesystem>

#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

class FileCacheTest : public ::testing::Test {
 protected:
  FileCacheTest() {
    scratch_.Write("source/index.php", "hello");
    EXPECT_OK(volumes::PackTree(scratch_.path() + "/source", [&](absl::string_view piece) {
      tar_.append(piece.data(), piece.size());
      return absl::OkStatus();
    }));
    files_.mutable_archive_blob()->set_digest(Sha256Hex(tar_));
    files_.mutable_archive_blob()->set_bytes(std::ssize(tar_));
  }

  const ScratchFolder scratch_;
  std::string tar_;
  v1::ProjectFiles files_;
  int reads_ = 0;
  replicas::FileCache cache_{
      scratch_.path() + "/cache",
      [this](const v1::Blob&) {
        ++reads_;
        return volumes::BlobReader(
            [this](uint64_t offset, uint64_t max_bytes) { return tar_.substr(offset, max_bytes); });
      },
      [] { return "m1"; }};
};

TEST_F(FileCacheTest, ReplicasShareOneCopyUntilTheLastClaimEnds) {
  ASSERT_OK_AND_ASSIGN(const std::string folder, cache_.Unpack(files_));
  ASSERT_OK(cache_.Prune(absl::Now()));
  for (const char* claim : {"/one", "/two", "/two"})
    EXPECT_EQ(cache_.Unpack(files_, scratch_.path() + claim).value(), folder);
  EXPECT_EQ(reads_, 1);
  for (const char* claim : {"/one", "/two"}) {
    ASSERT_OK(cache_.Prune(absl::Now() + absl::Hours(1)));
    EXPECT_EQ(ReadFile(folder + "/index.php").value(), "hello");
    ASSERT_OK(RemoveAll(scratch_.path() + claim));
  }
  ASSERT_OK(cache_.Prune(absl::Now() + absl::Hours(1)));
  EXPECT_TRUE(std::filesystem::is_empty(scratch_.path() + "/cache"));
}

TEST_F(FileCacheTest, AFailedUnpackingLeavesNothing) {
  tar_.resize(tar_.find("hello") + 2);
  EXPECT_FALSE(cache_.Unpack(files_).ok());
  EXPECT_TRUE(std::filesystem::is_empty(scratch_.path() + "/cache"));
}

}  // namespace
}  // namespace uc::testing

#include "machine/containers/volumes/file_merge.h"

#include <sys/stat.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/archive/listing.h"
#include "base/crypto.h"
#include "base/files.h"
#include "machine/containers/volumes/tree.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using FilesByPath = std::map<std::string, std::string>;

volumes::FileVersion VersionWith(const FilesByPath& files) {
  const ScratchFolder folder;
  for (const auto& [path, content] : files) folder.Write(path, content);
  v1::Mount mount;
  EXPECT_OK(volumes::PackTree(folder.path(), [&](absl::string_view piece) {
    mount.mutable_files()->mutable_archive()->append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  return volumes::ReadVersion({&mount, &mount.files()}, {}, {.with_content = true}).value();
}

TEST(FileMergeTest, AnEditArrivesUnlessTheContainerHasChangedThatFile) {
  struct Case {
    // The file's content in each place. An empty string stands for no file.
    std::string base, wanted, volume, pending;
    std::optional<volumes::FileChange::Kind> change;
  };
  for (const Case& one : std::vector<Case>{{"1", "2", "1", "", volumes::FileChange::kWrite},
                                           {"", "2", "", "", volumes::FileChange::kWrite},
                                           {"1", "", "1", "", volumes::FileChange::kRemove},
                                           {"1", "1", "theirs", "", std::nullopt},
                                           {"1", "1", "", "", std::nullopt},
                                           {"1", "2", "2", "", std::nullopt},
                                           {"1", "2", "theirs", "", volumes::FileChange::kConflict},
                                           {"1", "2", "", "", volumes::FileChange::kConflict},
                                           {"", "2", "theirs", "", volumes::FileChange::kConflict},
                                           {"1", "", "theirs", "", volumes::FileChange::kConflict},
                                           {"1", "3", "2", "2", volumes::FileChange::kWrite},
                                           {"1", "1", "2", "2", volumes::FileChange::kWrite},
                                           {"1", "1", "theirs", "2", std::nullopt}}) {
    SCOPED_TRACE(absl::StrCat(one.base, ",", one.wanted, ",", one.volume, ",", one.pending));
    const auto with = [](const std::string& content) {
      return VersionWith(content.empty() ? FilesByPath{{"d/other", "x"}}
                                         : FilesByPath{{"d/other", "x"}, {"d/f", content}});
    };
    const ScratchFolder volume;
    volume.Write("d/other", "the container's");
    if (!one.volume.empty()) volume.Write("d/f", one.volume);
    volumes::FileMerge merge = {with(one.wanted), with(one.base)};
    if (!one.pending.empty()) merge.pending.push_back(with(one.pending));

    ASSERT_OK_AND_ASSIGN(const auto changes, volumes::PlanMerge(volume.path(), merge));
    ASSERT_EQ(changes.size(), one.change ? 1 : 0);
    if (!one.change) continue;
    EXPECT_EQ(changes[0].kind, *one.change);
    ASSERT_OK(volumes::ApplyMerge(volume.path(), merge.wanted, changes));
    EXPECT_EQ(ReadFile(volume.path() + "/d/f").value_or(""), one.wanted);
    EXPECT_EQ(ReadFile(volume.path() + "/d/other").value(), "the container's");
  }
}

TEST(FileMergeTest, ACheckoutThatLacksIgnoredFilesDoesNotSimplyRemoveThem) {
  const ScratchFolder volume;
  volume.Write("uploads/photo", "1");
  const volumes::FileMerge merge = {
      VersionWith({{"uploads/.gitkeep", ""}}),
      VersionWith({{"uploads/.gitkeep", ""}, {"uploads/photo", "1"}})};
  EXPECT_EQ(volumes::PlanMerge(volume.path(), merge).value().at(0).kind,
            volumes::FileChange::kEmptied);
}

TEST(FileMergeTest, BlobsAreComparedByTheirListingAndWrittenFromTheirArchive) {
  const std::string large(700'000, 'x');
  v1::Mount mount;
  mount.mutable_files()->mutable_archive_blob()->set_digest("archive");
  mount.mutable_files()->mutable_listing_blob()->set_digest("listing");
  const auto listed = [](const std::string& name, uint64_t offset, const std::string& content) {
    return FormatListedEntry(
        {name, S_IFREG | 0644, 0, 0, offset, content.size(), Sha256Hex(content)});
  };
  FilesByPath blobs = {{"listing", listed("same", 0, "1") + listed("edited", 1, large)}};
  const volumes::OpenBlob open = [&](const v1::Blob& blob) -> absl::StatusOr<volumes::BlobReader> {
    if (!blobs.contains(blob.digest())) return absl::NotFoundError("lost");
    return volumes::BlobReader([bytes = blobs[blob.digest()]](uint64_t offset, uint64_t max_bytes) {
      return bytes.substr(offset, std::min<uint64_t>(max_bytes, 100'000));
    });
  };
  const ScratchFolder volume;
  volume.Write("same", "the container's");
  volume.Write("edited", "old");
  const volumes::FileMerge merge = {
      volumes::ReadVersion({&mount, &mount.files()}, open, {.with_content = true}).value(),
      VersionWith({{"same", "1"}, {"edited", "old"}})};
  ASSERT_OK_AND_ASSIGN(const auto changes, volumes::PlanMerge(volume.path(), merge));
  ASSERT_EQ(changes.size(), 1);
  EXPECT_TRUE(volumes::PathsInDoubt(merge, changes).empty());

  EXPECT_TRUE(absl::IsNotFound(volumes::ApplyMerge(volume.path(), merge.wanted, changes)));
  EXPECT_EQ(ReadFile(volume.path() + "/edited").value(), "old");
  blobs["archive"] = "1" + large + "padding";
  ASSERT_OK(volumes::ApplyMerge(volume.path(), merge.wanted, changes));
  EXPECT_TRUE(ReadFile(volume.path() + "/edited").value() == large);
  EXPECT_TRUE(volumes::PlanMerge(volume.path(), merge).value().empty());
}

TEST(FileMergeTest, NoLinkInTheVolumeIsFollowed) {
  const ScratchFolder outside;
  outside.Write("f", "1");
  const ScratchFolder volume;
  std::filesystem::create_symlink(outside.path(), volume.path() + "/d");
  std::filesystem::create_symlink(outside.path() + "/f", volume.path() + "/f");
  for (const std::string path : {"d/f", "f"}) {
    const volumes::FileMerge merge = {VersionWith({{path, "2"}}), VersionWith({{path, "1"}})};
    EXPECT_EQ(volumes::PathInside(volume.path(), path).status().code(),
              absl::StatusCode::kFailedPrecondition);
    ASSERT_OK_AND_ASSIGN(const auto changes, volumes::PlanMerge(volume.path(), merge));
    EXPECT_EQ(changes.at(0).kind, volumes::FileChange::kConflict);
    EXPECT_EQ(volumes::ApplyMerge(volume.path(), merge.wanted, changes).ok(), path == "f");
    EXPECT_EQ(ReadFile(outside.path() + "/f").value(), "1");
  }
}

}  // namespace
}  // namespace uc::testing

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "client/containers/copy_tar.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using testing::StatusIs;

TEST(PlanDestination, FollowsDockersRules) {
  constexpr bool kFile = false;
  constexpr bool kFolder = true;
  struct Case {
    std::string source;
    bool source_kind;
    std::string target;
    std::optional<bool> target_kind;
    std::string expected;
  };
  for (const Case& one : std::vector<Case>{
           {"a/f", kFile, "/x/new", {}, "/x new"},
           {"a/f", kFile, "new", {}, ". new"},
           {"a/f", kFile, "/x/new/", {}, "there is no folder /x/new/"},
           {"a/f", kFile, "/old", kFile, "/ old"},
           {"a/f", kFile, "/x", kFolder, "/x f"},
           {"a/d", kFolder, "/x/new/", {}, "/x new"},
           {"a/d/.", kFolder, "/x/new/.", {}, "/x new"},
           {"a/d", kFolder, "/old", kFile, "a folder cannot be copied onto the file /old"},
           {"a/d/", kFolder, "/x", kFolder, "/x d"},
           {"a/d/.", kFolder, "/x", kFolder, "/x "},
           {"..", kFolder, "/x", kFolder, "/x "},
           {"/", kFolder, "/x", kFolder, "/x "}}) {
    const auto destination =
        PlanDestination(one.source, one.source_kind, one.target, one.target_kind);
    EXPECT_EQ(destination.ok() ? destination->folder + " " + destination->name
                               : std::string(destination.status().message()),
              one.expected);
  }
}

class CopyTar : public ::testing::Test {
 protected:
  struct Item {
    // 'd', 'f', 'l' for a symbolic link, 'h' for a hard one, or 'c' for a device.
    char kind;
    std::string name;
    // The file's content, or the link's target.
    std::string content;
  };

  CopyTar() { std::filesystem::create_directory(At("into")); }

  std::string At(const std::string& name) const { return scratch_.path() + "/" + name; }
  std::string Content(const std::string& name) const { return ReadFile(At(name)).value_or("none"); }

  static std::string TarOf(const std::vector<Item>& items) {
    std::string bytes(1 << 20, '\0');
    size_t used = 0;
    archive* tar = archive_write_new();
    archive_write_set_format_gnutar(tar);
    archive_write_open_memory(tar, bytes.data(), bytes.size(), &used);
    for (const auto& [kind, name, content] : items) {
      archive_entry* entry = archive_entry_new();
      const mode_t type = kind == 'd'   ? S_IFDIR
                          : kind == 'l' ? S_IFLNK
                          : kind == 'c' ? S_IFCHR
                                        : S_IFREG;
      archive_entry_set_mode(entry, type | S_ISUID | 0755);
      archive_entry_copy_pathname(entry, name.c_str());
      archive_entry_set_size(entry, kind == 'f' ? std::ssize(content) : 0);
      if (kind == 'l') archive_entry_copy_symlink(entry, content.c_str());
      if (kind == 'h') archive_entry_copy_hardlink(entry, content.c_str());
      archive_write_header(tar, entry);
      if (kind == 'f') archive_write_data(tar, content.data(), content.size());
      archive_entry_free(entry);
    }
    archive_write_free(tar);
    return bytes.substr(0, used);
  }

  absl::Status Unpack(const std::string& tar, const std::string& name = "copy") {
    const Fd file(open(scratch_.Write("tar", tar).c_str(), O_RDONLY | O_CLOEXEC));
    return UnpackCopy(file.get(), {.folder = At("into"), .name = name},
                      {.on_warning = [&](const std::string& text) { warnings_ += text; }});
  }

  testing::ScratchFolder scratch_;
  std::string warnings_;
};

TEST_F(CopyTar, AFolderComesBackAsItWas) {
  const std::string odd_name = "sub/" + std::string(150, 'n') + "\xff é";
  const std::string large(300'000, 'x');
  scratch_.Write("from/" + odd_name, large);
  chmod(scratch_.Write("from/empty", "").c_str(), 0750);
  std::filesystem::create_symlink("/nowhere", At("from/link"));
  std::filesystem::create_hard_link(At("from/" + odd_name), At("from/twin"));
  const auto next = PackCopy(At("from"), "top", {});
  std::string tar;
  for (std::string piece; !(piece = *next()).empty();) tar += piece;

  ASSERT_OK(Unpack(tar));
  EXPECT_TRUE(Content("into/copy/" + odd_name) == large);
  EXPECT_EQ(std::filesystem::hard_link_count(At("into/copy/twin")), 2);
  EXPECT_EQ(std::filesystem::read_symlink(At("into/copy/link")), "/nowhere");
  EXPECT_EQ(std::filesystem::status(At("into/copy/empty")).permissions(),
            std::filesystem::perms{0750});
  ASSERT_OK(Unpack(tar, ""));
  EXPECT_EQ(Content("into/empty"), "");
}

TEST_F(CopyTar, GoesIntoAFolderThatCannotBeRead) {
  const std::string tar = scratch_.Write("tar", TarOf({{'d', "top"}, {'f', "top/file", "mine"}}));
  const Fd file(open(tar.c_str(), O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(chmod(scratch_.path().c_str(), 0711), 0);
  ASSERT_EQ(chmod(At("into").c_str(), 0333), 0);
  // No mode keeps root from reading.
  const bool root = geteuid() == 0;
  ASSERT_TRUE(!root || seteuid(65534) == 0);
  EXPECT_OK(UnpackCopy(file.get(), {.folder = At("into"), .name = "copy"}, {}));
  ASSERT_TRUE(!root || seteuid(0) == 0);
  ASSERT_EQ(chmod(At("into").c_str(), 0700), 0);
  EXPECT_EQ(Content("into/copy/file"), "mine");
}

TEST_F(CopyTar, NothingIsWrittenOutsideTheCopy) {
  const std::string outside = scratch_.Write("outside/file", "mine");
  scratch_.Write("into/beside", "mine");
  for (const std::vector<Item>& items : std::vector<std::vector<Item>>{
           {{'d', "top"}, {'f', "top/../../outside/file", "theirs"}},
           {{'d', "top"}, {'f', "beside", "theirs"}},
           {{'d', "top"}, {'f', outside, "theirs"}},
           {{'d', "top"}, {'l', "top/way", At("outside")}, {'f', "top/way/file", "theirs"}},
           {{'d', "top"}, {'l', "top/way", At("outside")}, {'d', "top/way"}},
           {{'d', "top"}, {'l', "top/way", At("outside")}, {'h', "top/twin", "top/way/file"}},
           {{'d', "top"}, {'h', "top/twin", outside}},
           {{'l', "top", At("outside")}, {'f', "top/file", "theirs"}}}) {
    ASSERT_OK(RemoveAll(At("into/copy")));
    EXPECT_FALSE(Unpack(TarOf(items)).ok()) << items.back().name;
    EXPECT_EQ(Content("outside/file") + Content("into/beside"), "minemine");
    EXPECT_EQ(std::filesystem::hard_link_count(outside), 1);
  }
  ASSERT_OK(RemoveAll(At("into/copy")));
  ASSERT_OK(Unpack(TarOf({{'d', "top"}, {'l', "top/f", outside}, {'f', "top/f", "theirs"}})));
  EXPECT_EQ(Content("outside/file") + Content("into/copy/f"), "minetheirs");
}

TEST_F(CopyTar, GivesNoDeviceAndNoSetIdBit) {
  ASSERT_OK(Unpack(TarOf({{'d', "./"}, {'c', "./disk"}, {'f', "./su", "x"}})));
  EXPECT_FALSE(PathExists(At("into/copy/disk")));
  EXPECT_THAT(warnings_, ::testing::HasSubstr("copy/disk would be a device"));
  EXPECT_EQ(std::filesystem::status(At("into/copy/su")).permissions(),
            std::filesystem::perms{0755});
}

TEST_F(CopyTar, ACutTarLeavesTheOldFile) {
  scratch_.Write("into/copy", "old");
  const std::string tar = TarOf({{'f', "top", std::string(1024, 'n')}});
  EXPECT_THAT(Unpack(tar.substr(0, 1000)), StatusIs(absl::StatusCode::kDataLoss, "cannot be read"));
  EXPECT_EQ(Content("into/copy"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(At("into")), {}), 1);
  EXPECT_THAT(Unpack(tar.substr(0, 1536)), StatusIs(absl::StatusCode::kDataLoss, "cut short"));
}

TEST_F(CopyTar, AFileAndAFolderDoNotReplaceEachOther) {
  scratch_.Write("into/copy/sub/kept", "kept");
  EXPECT_THAT(Unpack(TarOf({{'d', "top"}, {'f', "top/sub", "x"}})),
              StatusIs(absl::StatusCode::kAlreadyExists, "is a folder"));
  EXPECT_THAT(Unpack(TarOf({{'d', "top"}, {'d', "top/sub/kept"}})),
              StatusIs(absl::StatusCode::kAlreadyExists, "in the way"));
  EXPECT_EQ(Content("into/copy/sub/kept"), "kept");
}

}  // namespace
}  // namespace uc

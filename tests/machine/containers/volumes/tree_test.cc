#include "machine/containers/volumes/tree.h"

#include <sys/xattr.h>

#include <filesystem>
#include <random>

#include "base/files.h"
#include "base/subprocess.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

class TreeTest : public ::testing::Test {
 protected:
  // Runs the script in the scratch folder, and returns what it prints.
  std::string Shell(const std::string& script) const {
    const auto output = RunChecked({"sh", "-ec", "cd \"$0\"; " + script, scratch_.path()});
    EXPECT_OK(output);
    return output.value_or("");
  }

  std::string Pack(const std::string& name) const {
    std::string tar;
    EXPECT_OK(volumes::PackTree(Path(name), [&](absl::string_view piece) {
      tar.append(piece.data(), piece.size());
      return absl::OkStatus();
    }));
    return tar;
  }

  absl::Status Unpack(const std::string& tar, volumes::UnpackRules rules = {}) const {
    UC_RETURN_IF_ERROR(RemoveAll(Path("copy")));
    return volumes::UnpackTree(volumes::SourceOf(tar), Path("copy"), rules);
  }

  std::string Path(const std::string& name) const { return scratch_.path() + "/" + name; }

  const ScratchFolder scratch_;
};

constexpr char kOddTree[] =
    R"sh(mkdir -p data/deep/empty; cd data; echo rows >deep/table; : >nothing
    ln deep/table twin; ln -s /etc/passwd link; mkfifo pipe; echo 1 >é; echo 2 >"$(printf 'x\377')"
    echo 3 >$(printf %0200d 0); seq 200000 >long; truncate -s 9M holes; echo middle >>holes; truncate -s 20M holes
    [ $(id -u) != 0 ] || chown -hR 999:70000 .
    chmod 4750 é; chmod 2770 deep; chmod 700 .; touch -hd '2001-02-03 04:05:06.789' link deep twin .)sh";

TEST_F(TreeTest, CopyKeepsAllThatFindShows) {
  Shell(kOddTree);
  const std::string tar = Pack("data");
  EXPECT_LT(tar.size(), 4 << 20) << "holes take no room";
  ASSERT_OK(Unpack(tar));
  const auto listing = [&](const std::string& folder) {
    return Shell(
        "cd " + folder +
        R"(; find . -printf '%p %y %m %U %G %T@ %n %l\n' | sort; find . -type f -exec md5sum {} + | sort)");
  };
  EXPECT_EQ(listing("copy"), listing("data"));
}

TEST_F(TreeTest, ReadsWhatTarWritesAndWritesWhatItReads) {
  Shell("mkdir data; echo 1 >data/é");
  for (const char* flags : {"", "-z", "--format=pax"}) {
    ASSERT_OK(Unpack(Shell(std::string("tar -C data -c ") + flags + " é")));
    EXPECT_EQ(ReadFile(Path("copy/é")).value(), "1\n");
  }
  scratch_.Write("ours.tar", Pack("data"));
  EXPECT_EQ(Shell("tar -xOf ours.tar"), "1\n");
}

TEST_F(TreeTest, WritesNothingOutsideItsFolder) {
  Shell(
      "mkdir outside work; echo mine >outside/file; cd work; echo theirs >file; ln -s ../outside "
      "link; ln file twin");
  for (const char* arguments :
       {"--transform 's,^,../outside/,' file", "--transform 's,^file,link/file,' link file",
        "--transform 's,^file,../outside/file,RS' file twin",
        "--transform 's,^file,link/file,RS' link file twin",
        "--transform 's,^link,.,' link file"}) {
    EXPECT_FALSE(Unpack(Shell(std::string("tar -C work -cP ") + arguments)).ok()) << arguments;
    EXPECT_EQ(Shell("cat outside/*; stat -c %h outside/file"), "mine\n1\n") << arguments;
  }
  ASSERT_OK(Unpack(Shell("tar -C work -cP --transform \"s,^,$PWD/outside/,\" file")));
  EXPECT_EQ(Shell("cat outside/*"), "mine\n");
}

TEST_F(TreeTest, AnEntryWithTheNameOfALinkChangesNothingBehindIt) {
  Shell(
      "mkdir outside work; echo mine >outside/file; cd work; echo theirs >file; mkdir folder; "
      "chmod 777 file folder; touch -d 2001-02-03 file folder; ln -s ../outside link; "
      "ln -s ../outside/file alias");
  const std::string look = "find outside -printf '%p %m %T@\\n'; cat outside/file";
  const std::string before = Shell(look);
  for (const char* arguments :
       {"--transform 's,^file,alias,' alias file", "--transform 's,^folder,link,' link folder",
        "--transform 's,^folder,link,' folder link",
        "--transform 's,^folder,link/.,' link folder"}) {
    Unpack(Shell(std::string("tar -C work -cP ") + arguments)).IgnoreError();
    EXPECT_EQ(Shell(look), before) << arguments;
  }
}

TEST_F(TreeTest, ProjectFilesGetThePresentTime) {
  ASSERT_OK(Unpack(Shell("mkdir data; : >data/a; tar -C data --mtime=@0 -cz ."),
                   volumes::kProjectFilesRules));
  EXPECT_EQ(Shell("find copy -mtime +1"), "");
}

TEST_F(TreeTest, StopsAtItsLimits) {
  const std::string tar = Shell("mkdir data; head -c 3000000 /dev/zero >data/a; tar -C data -cz .");
  EXPECT_THAT(Unpack(tar, {.max_bytes = 2 << 20}), StatusIs(Code::kResourceExhausted, "2 MiB"));
  EXPECT_THAT(Unpack(tar, {.max_entries = 1}), StatusIs(Code::kResourceExhausted, "1 entries"));
}

TEST_F(TreeTest, SmallFilesTakeRoomByTheirNumber) {
  const std::string tar =
      Shell("mkdir data; for n in $(seq 300); do printf x >data/$n; done; tar -C data -c .");
  EXPECT_THAT(Unpack(tar, {.max_disk_bytes = 1 << 20}),
              StatusIs(Code::kResourceExhausted, "1 MiB"));
  EXPECT_OK(Unpack(tar, {.max_bytes = 300, .max_disk_bytes = 2 << 20}));
}

TEST_F(TreeTest, NeverTakesACutOrDamagedTarForAWholeOne) {
  Shell("mkdir data; seq 300 >data/a; seq 10 >data/b");
  const std::string tar = Pack("data");
  for (size_t size = 0; size <= tar.size() - 1024; size += 256)
    EXPECT_FALSE(Unpack(tar.substr(0, size)).ok()) << size;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::string damaged = tar;
    damaged[random() % damaged.size()] ^= static_cast<char>(1 + random() % 255);
    Unpack(damaged).IgnoreError();
    const std::filesystem::directory_iterator entries(scratch_.path());
    EXPECT_LE(std::distance(begin(entries), end(entries)), 2) << seed;
  }
}

TEST_F(TreeTest, PacksFilesThatVanishShrinkOrGrowMeanwhile) {
  Shell(
      "mkdir -p data/gone data/swapped outside; echo secret >outside/file; cd data; "
      "yes | head -c 3000000 >a; echo 1 >gone/file; echo 2 >swapped/file; echo 3 >z");
  const std::pair<const char*, const char*> cases[] = {
      {"echo more >>a; rm -r gone swapped; ln -s ../outside swapped",
       ". ./a ./swapped ./z 3000000"},
      {"truncate -s 1000 a", ". ./a ./swapped ./z 3000005"},
      {"yes | head -c 1000000 >a", ". ./a ./swapped ./z 1000"}};
  for (const auto& [change, found] : cases) {
    std::string tar;
    // The first piece comes in the middle of a large file, or else at the end.
    const std::string script = std::string("cd data; ") + change;
    ASSERT_OK(volumes::PackTree(Path("data"), [&](absl::string_view piece) {
      if (tar.empty()) Shell(script);
      tar.append(piece.data(), piece.size());
      return absl::OkStatus();
    }));
    ASSERT_OK(Unpack(tar));
    EXPECT_EQ(Shell("cd copy; echo $(find . | sort) $(wc -c <a)"), std::string(found) + "\n");
    EXPECT_EQ(Shell("cat copy/z"), "3\n");
  }
}

TEST_F(TreeTest, AttributesKeepTheirNames) {
  Shell("mkdir data; : >data/a");
  const std::vector<std::string> names = {"user.a b", "user.a%20b", "user.100%", "user.k=v",
                                          "user.é",   "user.%41",   "user.plain"};
  for (const std::string& name : names) {
    REQUIRE_OR_SKIP(
        setxattr(Path("data/a").c_str(), name.c_str(), name.data(), name.size(), 0) == 0,
        "the scratch folder takes no extended attributes");
  }
  for (const std::string& tar : {Pack("data"), Shell("tar -C data --xattrs -c .")}) {
    ASSERT_OK(Unpack(tar));
    for (const std::string& name : names) {
      std::string value(name.size(), '\0');
      getxattr(Path("copy/a").c_str(), name.c_str(), value.data(), value.size());
      EXPECT_EQ(value, name);
    }
    EXPECT_EQ(listxattr(Path("copy/a").c_str(), nullptr, 0),
              listxattr(Path("data/a").c_str(), nullptr, 0));
  }
}

}  // namespace
}  // namespace uc::testing

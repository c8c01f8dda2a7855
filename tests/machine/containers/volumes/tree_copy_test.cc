// Tests TreeSender and TreeReceiver together.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include <deque>
#include <filesystem>
#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "google/protobuf/text_format.h"
#include "machine/containers/volumes/tree_receiver.h"
#include "machine/containers/volumes/tree_sender.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using volumes::kCopyBlockBytes;

// A folder `data`, and its copy.
class Copier {
 public:
  Copier() {
    Shell(R"sh(mkdir -p deep/empty; echo rows >deep/table; : >nothing; ln deep/table twin
      ln -s /etc/passwd link; mkfifo pipe; echo 1 >é; echo 2 >"$(printf 'x\377')"
      seq 400000 >long; truncate -s 9M holes; echo middle >>holes; truncate -s 20M holes
      [ $(id -u) != 0 ] || { mknod null c 1 3; chown -hR 999:70000 .; }
      chmod 4750 é; chmod 2770 deep; chmod 700 .
      touch -hd '2001-02-03 04:05:06.789' link deep twin .)sh");
  }

  // Runs the script in a folder, and returns what it prints.
  std::string Shell(const std::string& script, const std::string& folder = "data") const {
    const auto output = RunChecked({"sh", "-ec", "mkdir -p $0; cd $0; " + script, Path(folder)});
    EXPECT_OK(output);
    return output.value_or("");
  }

  // Makes one pass, and calls `meanwhile` after each piece. Returns DataLoss if the digests differ.
  absl::Status Pass(const std::function<void()>& meanwhile = [] {}) {
    std::deque<std::string> pieces;
    sent_bytes = 0;
    const auto keep = [&](absl::string_view piece) {
      sent_bytes += std::ssize(piece);
      pieces.emplace_back(piece);
      meanwhile();
      return absl::OkStatus();
    };
    UC_ASSIGN_OR_RETURN(sent, sender.Send(keep, Cancellation::Never()));
    pieces.emplace_back();
    const auto next = [&] {
      std::string piece = std::move(pieces.front());
      pieces.pop_front();
      return piece;
    };
    UC_ASSIGN_OR_RETURN(received, receiver.Receive(next, room, Cancellation::Never()));
    AwaitNewCtime();
    return sent.digest == received.digest ? absl::OkStatus() : absl::DataLossError("they differ");
  }

  // Describes a folder without the code under test.
  std::string Listing(const std::string& folder) const {
    return Shell(R"(find . -printf '%p %y %m %U %G %T@ %n %l\n' | sort
                    find . -type f -exec cksum {} + | sort)",
                 folder);
  }

  std::string Path(const std::string& name) const { return scratch_.path() + "/" + name; }

 private:
  // Returns once the file system's clock has moved on, so that the next change gets a new ctime.
  void AwaitNewCtime() const {
    const auto touch = [&] {
      scratch_.Write("clock", "tick");
      return std::filesystem::last_write_time(Path("clock"));
    };
    for (const auto first = touch(); touch() == first;) {
    }
  }

  const ScratchFolder scratch_;

 public:
  bool trust_ctime = true;
  volumes::UnpackRules room;
  volumes::TreeSender sender{Path("data"), [this](int, const auto&) { return trust_ctime; }};
  volumes::TreeReceiver receiver{Path("copy"), Path("spare")};
  // The figures of the last pass.
  int64_t sent_bytes = 0;
  volumes::TreeSender::Pass sent;
  volumes::TreeReceiver::Pass received;
};

constexpr char kRewriteInPlace[] =
    "cp -p long ../was; printf X | dd of=long bs=1 seek=600000 conv=notrunc; touch -r ../was long";

TEST(TreeCopy, FirstPassKeepsAllThatFindShows) {
  Copier copier;
  ASSERT_OK(copier.Pass());
  EXPECT_EQ(copier.Listing("copy"), copier.Listing("data"));
  EXPECT_LT(std::stoi(copier.Shell("du -k holes", "copy")), 64);
  EXPECT_OK(copier.sender.CheckUnchanged());
}

TEST(TreeCopy, ReadsAndSendsNothingThatIsUnchanged) {
  Copier copier;
  ASSERT_OK(copier.Pass());
  ASSERT_OK(copier.Pass());
  EXPECT_LT(copier.sent_bytes, 10);
  EXPECT_EQ(copier.sent.read_bytes, 0);
  EXPECT_EQ(copier.received.read_bytes, 0);
}

TEST(TreeCopy, CarriesEachChangeOverWithoutSendingTheLargeFileAgain) {
  for (const char* change : {
           kRewriteInPlace,
           "seq 1000 >>long",
           "truncate -s 1000000 long",
           "truncate -s 655360 long",
           "truncate -s 5M long",
           ": >long",
           "fallocate -p -o 8192 -l 1000000 long",
           "printf X | dd of=holes bs=1 seek=70000 conv=notrunc",
           "mv long longer",
           "mv long a",
           "mv long x; mv twin long; mv x twin",
           "mv long deep/empty; mv deep zone",
           "ln long also; ln long more",
           "rm twin; cp -p deep/table twin",
           "ln -f long twin",
           "rm -r deep long",
           "mv long deep; mv deep zone; ln -s zone deep",
           "mv long x; mkdir long; mv x long/inside",
           "ln -sfn other link; rm pipe; echo 1 >pipe",
           "chmod 400 long; chmod 755 deep; touch twin deep/empty",
           "[ $(id -u) != 0 ] || chown 5:6 long deep; echo 2 >>é",
       }) {
    SCOPED_TRACE(change);
    Copier copier;
    ASSERT_OK(copier.Pass());
    copier.Shell(change);
    EXPECT_THAT(copier.sender.CheckUnchanged(), StatusIs(absl::StatusCode::kDataLoss, "changed"));
    ASSERT_OK(copier.Pass());
    EXPECT_EQ(copier.Listing("copy"), copier.Listing("data"));
    EXPECT_LT(copier.sent_bytes, 2 * kCopyBlockBytes);
    EXPECT_OK(copier.sender.CheckUnchanged());
  }
}

TEST(TreeCopy, ReadsBackOnlyTheBlocksThatItWrote) {
  Copier copier;
  ASSERT_OK(copier.Pass());
  copier.Shell(std::string(kRewriteInPlace) + "; mv holes moved");
  ASSERT_OK(copier.Pass());
  EXPECT_EQ(copier.received.read_bytes, kCopyBlockBytes);
}

TEST(TreeCopy, ReadsAFileAgainIfItsCtimeProvesNothing) {
  Copier copier;
  copier.trust_ctime = false;
  ASSERT_OK(copier.Pass());
  const int64_t everything = copier.sent.read_bytes;
  ASSERT_OK(copier.Pass());
  EXPECT_EQ(copier.sent.read_bytes, everything);
  EXPECT_LT(copier.sent_bytes, 10);

  struct stat written_now = {};
  written_now.st_ctim = absl::ToTimespec(absl::Now() + absl::Minutes(1));
  const Fd folder(open(copier.Path("data").c_str(), O_RDONLY | O_CLOEXEC));
  EXPECT_FALSE(volumes::HasReliableCtime(folder.get(), written_now));
  const Fd other_file_system(open("/proc", O_RDONLY | O_CLOEXEC));
  EXPECT_FALSE(volumes::HasReliableCtime(other_file_system.get(), {}));
}

TEST(TreeCopy, NoticesASecondWriteToAMappedPage) {
  Copier copier;
  const Fd file(open(copier.Path("data/long").c_str(), O_RDWR | O_CLOEXEC));
  copier.trust_ctime = volumes::HasReliableCtime(file.get(), {});
  char* const page =
      static_cast<char*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  ASSERT_NE(page, MAP_FAILED);
  // The receiver's flush must not be what cleans the page, so the second write comes before it.
  page[0] = 'A';
  ASSERT_OK(copier.Pass([&] { page[0] = 'B'; }));
  munmap(page, 4096);
  ASSERT_OK(copier.Pass());
  EXPECT_EQ(copier.Shell("head -c1 long", "copy"), "B");
}

TEST(TreeCopy, CarriesAttributesAndAclsOver) {
  Copier copier;
  const auto set = [&](const std::string& name, const char* key, const std::string& value) {
    return setxattr(copier.Path("data/" + name).c_str(), key, value.data(), value.size(), 0) == 0;
  };
  const auto copied = [&](const std::string& name, const char* key) {
    std::string value(100, '\0');
    const ssize_t size = getxattr(copier.Path("copy/" + name).c_str(), key, value.data(), 100);
    return size < 0 ? "none" : value.substr(0, size);
  };
  // user::rwx user:7:r-- group::r-- mask::r-- other::---
  const std::string acl = absl::HexStringToBytes(
      "0200000001000700ffffffff020004000700000004000400ffffffff10000400ffffffff20000000ffffffff");
  REQUIRE_OR_SKIP(set("long", "user.a b", "1") && set("deep", "system.posix_acl_default", acl),
                  "the scratch folder takes no extended attributes, or no ACLs");
  ASSERT_TRUE(set("long", "user.old", "2") && set("nothing", "system.posix_acl_access", acl));
  ASSERT_OK(copier.Pass());
  EXPECT_EQ(copied("long", "user.old"), "2");
  EXPECT_EQ(copied("nothing", "system.posix_acl_access"), acl);

  ASSERT_TRUE(set("long", "user.a b", "3"));
  ASSERT_EQ(removexattr(copier.Path("data/long").c_str(), "user.old"), 0);
  copier.Shell("echo 1 >../plain; mv ../plain deep");
  ASSERT_OK(copier.Pass());
  EXPECT_EQ(copied("long", "user.a b"), "3");
  EXPECT_EQ(copied("long", "user.old"), "none");
  EXPECT_EQ(copied("deep", "system.posix_acl_default"), acl);
  EXPECT_EQ(copied("deep/plain", "system.posix_acl_access"), "none");
}

TEST(TreeCopy, VerificationNoticesAnyDamageToTheCopy) {
  for (const char* damage :
       {kRewriteInPlace, "chmod 600 nothing", "touch deep", "rm deep/table",
        "rm twin; cp -p deep/table twin; touch -r ../data .", "mv é e; touch -r ../data ."}) {
    Copier copier;
    ASSERT_OK(copier.Pass());
    copier.Shell(damage, "copy");
    EXPECT_EQ(copier.Pass().code(), absl::StatusCode::kDataLoss) << damage;
  }
}

TEST(TreeCopy, CatchesUpWithAFolderThatChangesDuringEachPass) {
  const std::vector<std::string> names = {"a", "b", "long", "deep", "deep/a", "z", "z/a", "z/z"};
  const std::vector<std::string> changes = {"seq 90000 >$a",
                                            "seq 30000 >>$a",
                                            "truncate -s 70000 $a",
                                            "truncate -s 400000 $a",
                                            "mv -T $a $b",
                                            "mv -T $a $b",
                                            "ln -fT $a $b",
                                            "rm -r $a",
                                            "mkdir $a",
                                            "ln -sT none $a",
                                            "fallocate -p -o 4096 -l 200000 $a"};
  for (int seed = 0; seed < 5; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto pick = [&](const auto& from) { return from[random() % from.size()]; };
    Copier copier;
    const auto change = [&] {
      std::string script = "exec 2>/dev/null";
      for (int i = 0; i < 4; ++i) {
        absl::StrAppend(&script, "; a=", pick(names));
        absl::StrAppend(&script, " b=", pick(names));
        absl::StrAppend(&script, "; ", pick(changes), " || true");
      }
      copier.Shell(script);
    };
    copier.trust_ctime = false;
    for (int pass = 0; pass < 8; ++pass) ASSERT_OK(copier.Pass(change));
    ASSERT_OK(copier.Pass());
    EXPECT_EQ(copier.Listing("copy"), copier.Listing("data"));
  }
}

TEST(TreeCopy, StopsBeforeItFillsTheDisk) {
  for (const volumes::UnpackRules room :
       {volumes::UnpackRules{.max_entries = 3}, volumes::UnpackRules{.max_disk_bytes = 1 << 20}}) {
    Copier copier;
    copier.room = room;
    EXPECT_THAT(copier.Pass(), StatusIs(absl::StatusCode::kResourceExhausted, "the disk has too"));
  }
}

TEST(TreeCopy, RefusesAChangeThatDoesNotFitTheCopy) {
  for (const char* change : {
           "put { path: './../out' file_id: 99 metadata { mode: 0100600 } }",
           "put { path: './..' metadata { mode: 040700 } }",
           "put { path: './link/out' file_id: 99 metadata { mode: 0100600 } }",
           "put { path: '.' file_id: 99 metadata { mode: 0120777 link_target: 'x' } }",
           "put { path: './new' file_id: 99 }",
           "write { data: 'x' }",
           "remove: '.'",
           "remove: './../data'",
       }) {
    Copier copier;
    ASSERT_OK(copier.Pass());
    v1::TreeChanges changes;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(change, changes.add_changes()));
    EXPECT_THAT(copier.receiver.Receive(volumes::SourceOf(changes.SerializeAsString()), {},
                                        Cancellation::Never()),
                StatusIs(absl::StatusCode::kInvalidArgument, "does not fit"))
        << change;
  }
}

}  // namespace
}  // namespace uc::testing

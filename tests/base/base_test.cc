#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "absl/synchronization/notification.h"
#include "base/bytes.h"
#include "base/cancellable_run.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/ipv4.h"
#include "base/subprocess.h"
#include "base/threads.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using absl::StatusCode;
using testing::ScratchFolder;
using testing::StatusIs;

TEST(Files, AnAtomicWriteReplacesContentAndMode) {
  const ScratchFolder folder;
  const std::string path = folder.Write("a/b/file", "old");
  ASSERT_OK(WriteFileAtomically(path, "new", 0640));
  EXPECT_EQ(*ReadFile(path), "new");
  struct stat info = {};
  ASSERT_EQ(stat(path.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0640U);
}

TEST(Files, ErrorsNameThePath) {
  const ScratchFolder folder;
  EXPECT_THAT(ReadFile(folder.path() + "/absent"), StatusIs(StatusCode::kNotFound, "/absent"));
  EXPECT_THAT(ReadFile(folder.Write("big", "12345"), 4),
              StatusIs(StatusCode::kResourceExhausted, "/big"));
}

TEST(Subprocess, PassesInputAndEnvironmentAndReturnsBothStreams) {
  ASSERT_OK_AND_ASSIGN(const RunResult result,
                       RunProgram({"sh", "-c", "cat; printf \"$WORD\" >&2; exit 3"},
                                  {.input = "in", .environment = {{"WORD", "word"}}}));
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.out, "in");
  EXPECT_EQ(result.err, "word");
}

TEST(Subprocess, ReportsMissingFailingAndSlowPrograms) {
  EXPECT_THAT(RunProgram({"no-such-program"}), StatusIs(StatusCode::kNotFound, "not installed"));
  EXPECT_THAT(RunChecked({"sh", "-c", "echo why >&2; exit 2"}),
              StatusIs(StatusCode::kUnknown, "sh exited 2: why"));
  EXPECT_THAT(RunProgram({"sleep", "60"}, {.timeout = absl::Milliseconds(10)}),
              StatusIs(StatusCode::kDeadlineExceeded, "sleep did not finish"));
  Cancellation cancellation;
  cancellation.Cancel();
  EXPECT_THAT(RunChecked({"sleep", "6000"}, {.timeout = absl::Hours(1)}, cancellation),
              StatusIs(StatusCode::kCancelled, ""));
}

TEST(Subprocess, MovesMoreThanAPipeHoldsInBothDirections) {
  const std::string input(5 << 20, 'x');
  EXPECT_EQ(RunChecked({"cat", "/dev/stdin"}, {.input = input}).value_or(""), input);
  EXPECT_EQ(RunChecked({"echo", "unread"}, {.input = input}).value_or(""), "unread\n");
}

TEST(Subprocess, DoesNotWaitForAProcessThatIsLeftBehind) {
  ASSERT_OK_AND_ASSIGN(const std::string pid, RunChecked({"sh", "-c", "sleep 600 & echo $!"}));
  EXPECT_EQ(kill(std::stoi(pid), SIGKILL), 0);
}

TEST(Subprocess, EndsAProgramThatPrintsWithoutEnd) {
  for (const char* script : {"exec yes", "exec yes >&2"}) {
    EXPECT_THAT(RunProgram({"sh", "-c", script}).status(),
                StatusIs(StatusCode::kResourceExhausted, "64 MiB"));
  }
}

TEST(Subprocess, StderrSentToOurStdoutDoesNotReachTheChildsStdout) {
  const ScratchFolder folder;
  const std::string path = folder.Write("out", "");
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  ASSERT_OK_AND_ASSIGN(Child child, Child::Spawn({.argv = {"sh", "-c", "printf data; echo >&2"},
                                                  .stdout_fd = file.get(),
                                                  .stderr_fd = STDOUT_FILENO}));
  EXPECT_EQ(child.Wait(), 0);
  EXPECT_EQ(*ReadFile(path), "data");
}

TEST(Subprocess, QuotedTextStaysText) {
  for (const std::string word : {"", "a b", "it's", "$(false) `x` \"\\", "line\nbreak", "*"}) {
    EXPECT_EQ(*RunChecked({"sh", "-c", "printf %s " + ShellQuote(word)}), word);
  }
}

TEST(Crypto, HashesMatchPublishedVectors) {
  EXPECT_EQ(Sha256Hex("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(HmacSha256Hex("Jefe", "what do ya want for nothing?"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(Crypto, SealedTextOpensOnlyUnchangedWithItsKeyAndContext) {
  const std::string key = RandomBytes(kSealKeyBytes);
  std::string sealed = Seal(key, "here", "password");
  EXPECT_FALSE(absl::StrContains(sealed, "password"));
  EXPECT_EQ(*Unseal(key, "here", sealed), "password");
  EXPECT_EQ(*Unseal(key, "", Seal(key, "", "")), "");
  EXPECT_FALSE(Unseal(key, "there", sealed).ok());
  EXPECT_FALSE(Unseal(RandomBytes(kSealKeyBytes), "here", sealed).ok());
  sealed.back() ^= 1;
  EXPECT_FALSE(Unseal(key, "here", sealed).ok());
}

TEST(Bytes, TheUnitIsChosenAfterRounding) {
  EXPECT_EQ(FormatBytes(999), "999 B");
  EXPECT_EQ(FormatBytes(999'949), "999.9 kB");
  EXPECT_EQ(FormatBytes(999'999), "1.0 MB");
}

TEST(Ipv4, PrefixesContainAndOverlap) {
  ASSERT_OK_AND_ASSIGN(const Ipv4Prefix subnet, Ipv4Prefix::Parse("10.210.3.9/24"));
  EXPECT_EQ(subnet.ToString(), "10.210.3.0/24");
  EXPECT_EQ(subnet.At(1).ToString(), "10.210.3.1");
  EXPECT_TRUE(subnet.Contains(*Ipv4Address::Parse("10.210.3.255")));
  EXPECT_FALSE(subnet.Contains(*Ipv4Address::Parse("10.210.2.255")));
  EXPECT_TRUE(subnet.Overlaps(*Ipv4Prefix::Parse("0.0.0.0/0")));
  EXPECT_FALSE(subnet.Overlaps(*Ipv4Prefix::Parse("10.210.4.0/24")));
  for (const char* bad : {"10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "10.0.0/8", "10.0.0.0/-1"}) {
    EXPECT_FALSE(Ipv4Prefix::Parse(bad).ok()) << bad;
  }
}

TEST(Threads, AWokenWorkerRunsAnotherPass) {
  absl::Notification first;
  absl::Notification second;
  Worker worker([&](const Cancellation&) {
    if (!second.HasBeenNotified()) (first.HasBeenNotified() ? second : first).Notify();
    return absl::InfiniteDuration();
  });
  first.WaitForNotification();
  EXPECT_FALSE(second.HasBeenNotified());
  worker.Wake();
  EXPECT_TRUE(second.WaitForNotificationWithTimeout(absl::Seconds(30)));
}

TEST(Threads, DestroyingAGroupCancelsItsTasks) {
  std::atomic<int> cancelled = 0;
  {
    TaskGroup group;
    for (int i = 0; i < 3; ++i) {
      group.Run([&](const Cancellation& stopping) {
        if (!stopping.Sleep(absl::Seconds(30))) ++cancelled;
      });
    }
  }
  EXPECT_EQ(cancelled, 3);
}

}  // namespace
}  // namespace uc

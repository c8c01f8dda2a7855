#include <unistd.h>

#include <atomic>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "machine/host/process/log_file.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/process/process_runs.h"
#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

using testing::StatusIs;

class ManagedProcessTest : public ::testing::Test {
 protected:
  void TearDown() override {
    EXPECT_OK(process::ManagedProcess::Terminate("helper", folder_.path()));
  }

  process::ManagedProcess::Options Running(const std::vector<std::string>& argv = {"sleep",
                                                                                   "600"}) {
    return {.name = "helper",
            .run_folder = folder_.path(),
            .log_folder = folder_.path(),
            .argv = [argv] { return argv; }};
  }

  testing::ScratchFolder folder_;
};

TEST_F(ManagedProcessTest, OutlivesItsWatcherAndIsAdopted) {
  ASSERT_OK_AND_ASSIGN(auto process, process::ManagedProcess::Start(Running()));
  const pid_t pid = process->pid();
  EXPECT_EQ(getsid(pid), pid);
  process.reset();
  EXPECT_TRUE(process::ManagedProcess::IsRunning("helper", folder_.path()));

  ASSERT_OK_AND_ASSIGN(process, process::ManagedProcess::Start(Running()));
  EXPECT_EQ(process->pid(), pid);
  process.reset();

  ASSERT_OK(process::ManagedProcess::Terminate("helper", folder_.path()));
  EXPECT_FALSE(PathExists(absl::StrCat("/proc/", pid)));
}

TEST_F(ManagedProcessTest, IsAdoptedWhenItsStarterDiedBeforeRecordingIt) {
  ASSERT_OK_AND_ASSIGN(auto process, process::ManagedProcess::Start(Running()));
  const pid_t pid = process->pid();
  process.reset();
  ASSERT_EQ(truncate((folder_.path() + "/helper.pid").c_str(), 0), 0);

  ASSERT_OK_AND_ASSIGN(process, process::ManagedProcess::Start(Running()));
  EXPECT_EQ(process->pid(), pid);
}

TEST_F(ManagedProcessTest, LeavesAloneAnotherProcessThatReusesThePid) {
  ASSERT_OK_AND_ASSIGN(Child unrelated, Child::Spawn({.argv = {"sleep", "600"}}));
  folder_.Write("helper.pid", absl::StrCat(unrelated.pid(), "\n1\n",
                                           *ReadFile("/proc/sys/kernel/random/boot_id")));
  EXPECT_FALSE(process::ManagedProcess::IsRunning("helper", folder_.path()));
  EXPECT_OK(process::ManagedProcess::Terminate("helper", folder_.path()));
  EXPECT_EQ(unrelated.Wait(absl::ZeroDuration()), std::nullopt);
}

TEST_F(ManagedProcessTest, IsReapedAndStartedAgain) {
  absl::Notification restarted;
  process::ManagedProcess::Options options = Running();
  options.on_restart = [&] { restarted.Notify(); };
  ASSERT_OK_AND_ASSIGN(const auto process, process::ManagedProcess::Start(options));
  const pid_t first = process->pid();
  ASSERT_EQ(kill(first, SIGKILL), 0);

  restarted.WaitForNotification();
  EXPECT_NE(process->pid(), first);
  EXPECT_FALSE(PathExists(absl::StrCat("/proc/", first)));
}

TEST_F(ManagedProcessTest, IsKilledOnlyAfterFourFailedProbesInARow) {
  const std::string outcomes = "---+---+----";
  std::atomic<size_t> probes = 0;
  std::atomic<size_t> probes_at_restart = 0;
  absl::Notification restarted;
  process::ManagedProcess::Options options = Running();
  options.probe_interval = absl::Milliseconds(20);
  options.probe = [&] {
    const size_t index = probes++;
    const bool fails = index < outcomes.size() && outcomes[index] == '-';
    return fails ? absl::DeadlineExceededError("no reply") : absl::OkStatus();
  };
  options.on_restart = [&] {
    probes_at_restart = probes.load();
    restarted.Notify();
  };
  ASSERT_OK_AND_ASSIGN(const auto process, process::ManagedProcess::Start(options));

  restarted.WaitForNotification();
  EXPECT_EQ(probes_at_restart, outcomes.size());
  EXPECT_EQ(process::ReadRuns("helper", folder_.path()).exit_reason, "hung, and was killed");
}

TEST_F(ManagedProcessTest, CountsQuickExitsAndKeepsTheOutput) {
  absl::Notification restarted_twice;
  process::ManagedProcess::Options options = Running({"sh", "-c", "echo \"$REASON\" >&2; exit 1"});
  options.environment = {{"REASON", "port taken"}};
  options.on_restart = [&, count = 0]() mutable {
    if (++count == 2) restarted_twice.Notify();
  };
  ASSERT_OK_AND_ASSIGN(const auto process, process::ManagedProcess::Start(options));

  restarted_twice.WaitForNotification();
  EXPECT_GE(process->quick_exits(), 2);
  EXPECT_THAT(process->LastOutput(), ::testing::StartsWith("port taken\nport taken"));
}

TEST_F(ManagedProcessTest, IsRestartedDespiteFatalLogTextFromAnEarlierRun) {
  folder_.Write("helper.log", "removed\n");
  absl::Notification restarted;
  process::ManagedProcess::Options options = Running();
  options.fatal_log_text = "removed";
  options.on_restart = [&] { restarted.Notify(); };
  ASSERT_OK_AND_ASSIGN(const auto process, process::ManagedProcess::Start(options));
  ASSERT_EQ(kill(process->pid(), SIGKILL), 0);
  EXPECT_TRUE(restarted.WaitForNotificationWithTimeout(absl::Seconds(25)));
}

TEST_F(ManagedProcessTest, FailsIfTheFirstStartDoes) {
  EXPECT_THAT(process::ManagedProcess::Start(Running({"no-such-helper"})),
              StatusIs(absl::StatusCode::kNotFound, "no-such-helper"));
}

TEST(LogFileTest, FindsTextOnlyInWhatWasWrittenSince) {
  const testing::ScratchFolder folder;
  const process::LogFile log(folder.path() + "/helper.log");
  EXPECT_FALSE(log.ContainsSince("old", log.Size()));
  folder.Write("helper.log", "old\nnew\n");
  EXPECT_EQ(log.Size(), 8);
  const std::tuple<const char*, size_t, bool> cases[] = {
      {"old", 0, true}, {"old", 4, false}, {"new", 4, true}, {"new", 8, false}, {"old", 9, true}};
  for (const auto& [text, size, found] : cases)
    EXPECT_EQ(log.ContainsSince(text, size), found) << text << " since " << size;
}

TEST(LogFileTest, TrimKeepsTheEndAndTheWriterGoesOn) {
  const testing::ScratchFolder folder;
  const std::string path = folder.path() + "/helper.log";
  const process::LogFile log(path);
  ASSERT_OK_AND_ASSIGN(const Fd writer, log.OpenForAppending());
  ASSERT_OK(WriteAll(writer.get(), std::string(process::LogFile::kMaxBytes, 'x')));
  ASSERT_OK(log.Trim());
  EXPECT_FALSE(PathExists(path + ".1"));

  ASSERT_OK(WriteAll(writer.get(), "old\n"));
  ASSERT_OK(log.Trim());
  ASSERT_OK(WriteAll(writer.get(), "new\n"));
  EXPECT_EQ(ReadFile(path).value_or(""), "new\n");
  EXPECT_TRUE(ReadFile(path + ".1", process::LogFile::kMaxBytes).value_or("").ends_with("xold\n"));
}

}  // namespace
}  // namespace uc

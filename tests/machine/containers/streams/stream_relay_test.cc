#include "machine/containers/streams/stream_relay.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "base/files.h"
#include "base/queue.h"
#include "base/subprocess.h"
#include "machine/containers/streams/exec_session.h"
#include "machine/containers/streams/tasks.h"
#include "proto/stream_rules.h"
#include "tests/machine/containers/streams/log_engine.h"

namespace uc {
namespace {

using ::testing::ElementsAre;
using testing::StatusIs;

// The test plays both the caller and the process behind the socket.
class Attached : public ::testing::Test {
 protected:
  Attached() {
    std::array<int, 2> ends = {};
    UC_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
    process_.socket.Reset(ends[0]);
    far_.Reset(ends[1]);
  }

  ~Attached() override {
    HangUp();
    if (result_.valid()) result_.wait();
  }

  void Start(bool port = false, absl::Duration heartbeat_timeout = absl::Hours(1)) {
    const auto read = [this](v1::StreamInput& input) {
      const absl::MutexLock lock(&mutex_);
      const auto ready = [&] { return gone_ || !inputs_.empty(); };
      mutex_.Await(absl::Condition(&ready));
      if (gone_) return false;
      input = inputs_.front();
      inputs_.pop_front();
      return true;
    };
    const auto write = [this](const v1::StreamOutput& output) {
      const absl::MutexLock lock(&mutex_);
      if (!output.has_started()) outputs_.push_back(output.ShortDebugString());
      return !gone_;
    };
    const auto gone = [this] {
      const absl::MutexLock lock(&mutex_);
      return gone_;
    };
    call_.emplace(streams::StreamLink{read, write, gone, [this] { HangUp(); }}, start_,
                  heartbeat_timeout);
    result_ = std::async(std::launch::async, [this, port] {
      return port ? streams::RelayConnection(*call_, process_.socket)
                  : streams::RelayProcess(*call_, process_);
    });
  }

  template <typename Set>
  void Send(Set set) {
    const absl::MutexLock lock(&mutex_);
    set(inputs_.emplace_back());
  }

  void SendAllInput(const std::string& data) {
    Send([&](auto& input) { input.set_data(data); });
    Send([](auto& input) { input.set_end_of_data(true); });
  }

  void HangUp() {
    const absl::MutexLock lock(&mutex_);
    gone_ = true;
  }

  // Reads that many bytes from the socket, or fewer at the end of the input.
  std::string Receive(size_t bytes) {
    std::string data(bytes, '\0');
    data.resize(recv(far_.get(), data.data(), bytes, MSG_WAITALL));
    return data;
  }

  absl::Mutex mutex_;
  std::deque<v1::StreamInput> inputs_;
  std::vector<std::string> outputs_;
  bool gone_ = false;
  Queue<int> controls_;
  v1::StreamStart start_;
  streams::AttachedProcess process_ = {
      .resize =
          [this](const v1::TerminalSize& size) { controls_.Push(static_cast<int>(size.rows())); },
      .signal = [this](int signal) { controls_.Push(signal); }};
  Fd far_;
  std::optional<streams::StreamCall> call_;
  std::future<absl::Status> result_;
};

TEST_F(Attached, InputEndsAndTheTwoOutputsStayApart) {
  start_.set_acknowledge(true);
  Start();
  SendAllInput("in");
  EXPECT_EQ(Receive(10), "in");
  ASSERT_OK(WriteAll(far_.get(), testing::Frame(1, "a") + testing::Frame(2, "b")));
  far_.Reset();
  EXPECT_OK(result_.get());
  EXPECT_THAT(outputs_, ElementsAre("taken: 2", "out: \"a\"", "err: \"b\""));
}

TEST_F(Attached, ATerminalIsResizedAndItsInputEndsWithCtrlD) {
  start_.mutable_terminal();
  Send([](auto& input) { input.mutable_resize()->set_rows(50); });
  Start();
  EXPECT_THAT(controls_.PopAll(), ElementsAre(50));
  SendAllInput("no break");
  EXPECT_EQ(Receive(10), "no break\x04\x04");
}

TEST_F(Attached, ASignalPassesInputThatIsNotRead) {
  Start();
  Send([](auto& input) { input.set_data(std::string(kStreamWindowBytes, 'x')); });
  Send([](auto& input) { input.set_signal(SIGINT); });
  EXPECT_THAT(controls_.PopAll(), ElementsAre(SIGINT));
}

TEST_F(Attached, ACallerThatFloodsIsHeldBackAndItsLossIsNoticed) {
  for (int i = 0; i < 20; ++i)
    Send([](auto& input) { input.set_data(std::string(kStreamWindowBytes, 'x')); });
  Start();
  EXPECT_EQ(Receive(1), "x");
  HangUp();
  EXPECT_THAT(result_.get(), StatusIs(absl::StatusCode::kCancelled, "hung up"));
  const absl::MutexLock lock(&mutex_);
  EXPECT_GE(inputs_.size(), 15);
}

TEST_F(Attached, ACallerWhoseHeartbeatsStopIsLost) {
  start_.set_heartbeats(true);
  Start(/*port=*/false, absl::Milliseconds(10));
  EXPECT_THAT(result_.get(), StatusIs(absl::StatusCode::kCancelled, "hung up"));
}

TEST_F(Attached, AConnectionGoesOnAfterThePortHasClosedItsSide) {
  Start(/*port=*/true);
  shutdown(far_.get(), SHUT_WR);
  {
    const absl::MutexLock lock(&mutex_);
    const auto told = [&] { return !outputs_.empty(); };
    mutex_.Await(absl::Condition(&told));
    EXPECT_THAT(outputs_, ElementsAre("end_of_data: true"));
  }
  SendAllInput("late");
  EXPECT_EQ(Receive(10), "late");
  EXPECT_OK(result_.get());
}

TEST(CouldNotStart, TellsAMissingProgramFromOneThatCannotRun) {
  for (const auto& [reason, code] :
       {std::pair(R"(exec: "nope": executable file not found in $PATH)", 127),
        std::pair(R"(exec: "/nope": stat /nope: no such file or directory)", 127),
        std::pair(R"(exec: "/etc": permission denied)", 126),
        std::pair(R"(chdir to cwd ("/nope") failed: no such file or directory)", 126)}) {
    EXPECT_EQ(streams::CouldNotStart(reason).exit_code(), code) << reason;
  }
}

// The test's own cgroup stands for the container's.
TEST(ExecSession, EndsEvenWhatIgnoresAHangUpButNothingOfAnotherContainer) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Fd output(ends[0]);
  ASSERT_OK_AND_ASSIGN(Child child,
                       Child::Spawn({.argv = {"sh", "-c", "trap '' HUP; sleep 200 & echo; wait"},
                                     .stdout_fd = Fd(ends[1]).get(),
                                     .new_session = true}));
  char byte = 0;
  ASSERT_EQ(read(output.get(), &byte, 1), 1);
  streams::ExecSession{.leader = child.pid(), .container_id = "0123abcd"}.Signal(SIGTERM);

  ASSERT_OK_AND_ASSIGN(const std::string cgroup, ReadFile("/proc/self/cgroup"));
  streams::ExecSession{.leader = child.pid(), .container_id = cgroup}.HangUp(absl::ZeroDuration());
  EXPECT_EQ(child.Wait(), 128 + SIGKILL);
  EXPECT_EQ(read(output.get(), &byte, 1), 0);
}

TEST(ExecSession, ASessionFileOutlivesOnlyADaemonThatDies) {
  const testing::ScratchFolder scratch;
  const std::string folder = scratch.path() + "/execs";
  { const streams::SessionFile ended(folder, {.leader = 41, .container_id = "aa"}); }
  const streams::SessionFile running(folder, {.leader = 42, .container_id = "bb"});
  const std::vector<streams::ExecSession> found = streams::TakeSessionFiles(folder);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].leader, 42);
  EXPECT_EQ(found[0].container_id, "bb");
  EXPECT_TRUE(streams::TakeSessionFiles(folder).empty());
}

}  // namespace
}  // namespace uc

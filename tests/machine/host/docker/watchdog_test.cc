#include "machine/host/docker/watchdog.h"

#include "base/queue.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

// The test takes Docker's part: it waits for each question, and chooses the answer.
class WatchdogTest : public ::testing::Test {
 protected:
  // Returns whether the question is a thorough one.
  bool AwaitQuestion() { return questions_.PopAll(absl::InfiniteFuture()).front(); }

  Queue<bool> questions_;
  Queue<absl::Status> answers_;
  docker::Watchdog watchdog_{
      {.interval = absl::Milliseconds(1),
       .ask = [this](bool thorough, absl::Duration, const Cancellation& stopping) {
         const Cancellation::Hook hook(stopping, [this] { answers_.Push(absl::OkStatus()); });
         questions_.Push(thorough);
         return answers_.PopAll(absl::InfiniteFuture()).front();
       }}};
};

TEST_F(WatchdogTest, ASilentCallGoesOnWhileDockerAnswers) {
  const docker::Watchdog::Call call(watchdog_, Cancellation::Never(), /*idle=*/false);
  EXPECT_TRUE(AwaitQuestion());
  answers_.Push(absl::OkStatus());
  AwaitQuestion();
  EXPECT_FALSE(call.cancellation().cancelled());
  EXPECT_FALSE(watchdog_.hung());
}

TEST_F(WatchdogTest, AHungDockerEndsOnlyTheCallsThatMakeNoProgress) {
  const docker::Watchdog::Call silent(watchdog_, Cancellation::Never(), /*idle=*/true);
  docker::Watchdog::Call progressing(watchdog_, Cancellation::Never(), /*idle=*/true);
  EXPECT_FALSE(AwaitQuestion());
  progressing.NoteProgress();
  answers_.Push(absl::DeadlineExceededError("no answer"));
  EXPECT_TRUE(AwaitQuestion());
  EXPECT_TRUE(watchdog_.hung());
  EXPECT_TRUE(silent.cancellation().cancelled());
  EXPECT_FALSE(progressing.cancellation().cancelled());

  answers_.Push(absl::OkStatus());
  AwaitQuestion();
  EXPECT_FALSE(watchdog_.hung());
}

}  // namespace
}  // namespace uc::testing

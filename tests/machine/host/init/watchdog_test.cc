#include "machine/host/init/watchdog.h"

#include <atomic>

#include "absl/synchronization/notification.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/host/process/fakes/sandbox.h"

namespace uc {
namespace {

class HeartbeatTest : public ::testing::Test {
 protected:
  bool Beats() const {
    listener_.Probe().IgnoreError();
    return testing::Eventually([&] { return listener_.Probe().ok(); });
  }
  bool FallsSilent() const {
    int silent_probes = 0;
    return testing::Eventually([&] {
      silent_probes = listener_.Probe().ok() ? 0 : silent_probes + 1;
      return silent_probes == 10;
    });
  }

  const testing::ScratchFolder folder_;
  const std::string path_ = folder_.path() + "/socket";
  const init::HeartbeatListener listener_ = init::HeartbeatListener::Open(path_).value();
  absl::Notification entered_;
  absl::Notification released_;
  std::atomic<bool> passes_ = false;
  init::Heartbeat heartbeat_{path_, absl::Milliseconds(5)};
};

TEST_F(HeartbeatTest, StopsWhileACheckIsBlocked) {
  EXPECT_TRUE(Beats());
  heartbeat_.AddCheck("a lock", absl::ZeroDuration(), [&] {
    released_.WaitForNotification();
    return true;
  });
  EXPECT_TRUE(FallsSilent());
  released_.Notify();
  EXPECT_TRUE(Beats());
}

TEST_F(HeartbeatTest, StopsWhileACheckFails) {
  heartbeat_.AddCheck("a socket", absl::Milliseconds(20), [&] { return passes_.load(); });
  EXPECT_TRUE(FallsSilent());
  passes_ = true;
  EXPECT_TRUE(Beats());
}

TEST_F(HeartbeatTest, GoesOnWhileASlowCheckIsWithinItsTimeout) {
  heartbeat_.AddCheck("slow work", absl::Hours(1), [&] {
    if (!entered_.HasBeenNotified()) entered_.Notify();
    released_.WaitForNotification();
    return true;
  });
  entered_.WaitForNotification();
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Beats());
  released_.Notify();
}

}  // namespace
}  // namespace uc

#include "machine/ingress/router/sliced_wait.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(WaitInSlices, ACancellationEndsAWaitOfDays) {
  Cancellation cancellation;
  int slices = 0;
  const auto wait = [&](absl::Time until) {
    EXPECT_LE(until, absl::Now() + absl::Seconds(1));
    if (++slices == 2) cancellation.Cancel();
    return absl::DeadlineExceededError("open");
  };
  EXPECT_THAT(router::WaitInSlices(absl::Now() + absl::Hours(72), cancellation, wait),
              StatusIs(absl::StatusCode::kUnavailable, "stopping"));
  EXPECT_EQ(slices, 2);
}

TEST(WaitInSlices, EndsWithTheWaitOrAfterOneLookAtTheDeadline) {
  EXPECT_OK(router::WaitInSlices(absl::InfiniteFuture(), Cancellation::Never(),
                                 [](absl::Time) { return absl::OkStatus(); }));
  EXPECT_THAT(router::WaitInSlices(absl::Now(), Cancellation::Never(),
                                   [](absl::Time) { return absl::DeadlineExceededError("open"); }),
              StatusIs(absl::StatusCode::kDeadlineExceeded, "open"));
}

}  // namespace
}  // namespace uc::testing

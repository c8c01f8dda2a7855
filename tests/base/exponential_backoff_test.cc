#include "base/exponential_backoff.h"

#include "tests/base/fakes/testing.h"

namespace uc {
namespace {

TEST(ExponentialBackoff, GrowsUpToItsLimitAndNeverWaitsPastADeadline) {
  ExponentialBackoff backoff(absl::Hours(1), absl::Hours(3));
  for (const int hours : {1, 2, 3, 3}) EXPECT_EQ(backoff.Next(), absl::Hours(hours));
  EXPECT_FALSE(backoff.Wait(absl::InfinitePast()));
}

}  // namespace
}  // namespace uc

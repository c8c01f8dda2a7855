#pragma once

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace uc {

// The pauses between the attempts of a retry or a poll. Each pause is `factor` times as long as the
// one before, up to a limit. Not thread-safe.
class ExponentialBackoff {
 public:
  ExponentialBackoff(absl::Duration first, absl::Duration longest, double factor = 2)
      : next_(first), longest_(longest), factor_(factor) {}

  absl::Duration Next() { return std::exchange(next_, std::min(next_ * factor_, longest_)); }

  // Sleeps for the next pause, but not beyond `deadline`. Returns false at once if that has passed.
  bool Wait(absl::Time deadline) {
    const absl::Duration left = deadline - absl::Now();
    absl::SleepFor(std::min(Next(), left));
    return left > absl::ZeroDuration();
  }

 private:
  absl::Duration next_;
  const absl::Duration longest_;
  const double factor_;
};

}  // namespace uc

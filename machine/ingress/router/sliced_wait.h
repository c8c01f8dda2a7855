// Makes a long wait cancellable, although the function that waits knows only a deadline.
#pragma once

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "base/cancellation.h"

namespace uc::router {

// Calls `wait` with a deadline at most a second away, for as long as it returns DeadlineExceeded
// and `deadline` has not come. Returns the last result, or Unavailable once cancelled.
inline absl::Status WaitInSlices(absl::Time deadline, const Cancellation& cancellation,
                                 absl::FunctionRef<absl::Status(absl::Time)> wait) {
  while (!cancellation.cancelled()) {
    const absl::Time until = std::min(deadline, absl::Now() + absl::Seconds(1));
    absl::Status status = wait(until);
    if (!absl::IsDeadlineExceeded(status) || until == deadline) return status;
    cancellation.Sleep(until - absl::Now());
  }
  return absl::UnavailableError("its daemon is stopping");
}

}  // namespace uc::router

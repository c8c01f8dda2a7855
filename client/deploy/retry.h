#pragma once

#include <functional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "client/revisions.h"

namespace uc {

struct RetryOptions {
  Backoff backoff;
  std::function<bool(const absl::Status& error)> is_retryable;
  // Is called before each pause.
  std::function<void(const absl::Status& error, absl::Duration pause)> on_retry;
};

// Calls `attempt` until it succeeds, its error is not retryable, or the attempts are used up, and
// returns its last status. Deploys, updates and rollbacks all plan again through this loop.
absl::Status Retry(const std::function<absl::Status()>& attempt, const RetryOptions& options,
                   const Cancellation& cancellation);

}  // namespace uc

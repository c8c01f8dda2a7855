#include "client/deploy/retry.h"

#include <algorithm>

namespace uc {

absl::Status Retry(const std::function<absl::Status()>& attempt, const RetryOptions& options,
                   const Cancellation& cancellation) {
  const Backoff& backoff = options.backoff;
  absl::Duration pause = std::min(backoff.first, backoff.longest);
  for (int attempts = 1;; ++attempts) {
    absl::Status status = attempt();
    if (status.ok() || !options.is_retryable(status) || attempts >= backoff.attempts) return status;
    options.on_retry(status, pause);
    if (!cancellation.Sleep(pause)) return absl::CancelledError("interrupted");
    pause = std::min(pause * backoff.factor, backoff.longest);
  }
}

}  // namespace uc

#include "client/deploy/retry.h"

#include <algorithm>

#include "base/exponential_backoff.h"

namespace uc {

absl::Status Retry(const std::function<absl::Status()>& attempt, const RetryOptions& options,
                   const Cancellation& cancellation) {
  const Backoff& backoff = options.backoff;
  ExponentialBackoff pauses(std::min(backoff.first, backoff.longest), backoff.longest,
                            backoff.factor);
  for (int attempts = 1;; ++attempts) {
    absl::Status status = attempt();
    if (status.ok() || !options.is_retryable(status) || attempts >= backoff.attempts) return status;
    const absl::Duration pause = pauses.Next();
    options.on_retry(status, pause);
    if (!cancellation.Sleep(pause)) return absl::CancelledError("interrupted");
  }
}

}  // namespace uc

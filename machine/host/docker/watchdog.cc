#include "machine/host/docker/watchdog.h"

#include <utility>

#include "absl/time/clock.h"

namespace uc::docker {

Watchdog::Call::Call(Watchdog& watchdog, const Cancellation& caller, bool idle)
    : watchdog_(watchdog),
      idle_(idle),
      hook_(caller, [this] { cancellation_.Cancel(); }),
      progress_at_(absl::Now()) {
  const absl::MutexLock lock(&watchdog_.mutex_);
  entry_ = watchdog_.calls_.insert(watchdog_.calls_.end(), this);
}

Watchdog::Call::~Call() {
  const absl::MutexLock lock(&watchdog_.mutex_);
  watchdog_.calls_.erase(entry_);
}

void Watchdog::Call::NoteProgress() {
  const absl::MutexLock lock(&watchdog_.mutex_);
  progress_at_ = absl::Now();
}

Watchdog::Watchdog(Options options)
    : options_(std::move(options)),
      worker_([this](const Cancellation& stopping) { return Check(stopping); }) {}

bool Watchdog::hung() const {
  const absl::MutexLock lock(&mutex_);
  return hung_;
}

absl::Duration Watchdog::Check(const Cancellation& stopping) {
  const absl::Time asked_at = absl::Now();
  bool thorough = false;
  {
    const absl::MutexLock lock(&mutex_);
    bool any_silent = thorough = hung_;
    for (const Call* call : calls_) {
      if (asked_at - call->progress_at_ < options_.interval) continue;
      any_silent = true;
      thorough = thorough || !call->idle_;
    }
    if (!any_silent) return options_.interval;
  }
  const bool silent = absl::IsDeadlineExceeded(options_.ask(thorough, options_.timeout, stopping));
  const absl::MutexLock lock(&mutex_);
  hung_ = silent;
  if (!hung_) return options_.interval;
  for (Call* call : calls_) {
    if (call->progress_at_ <= asked_at) call->cancellation_.Cancel();
  }
  // A question is always open while Docker hangs, so its recovery is noticed at once.
  return absl::ZeroDuration();
}

}  // namespace uc::docker

#include "base/cancellation.h"

#include <utility>

namespace uc {

Cancellation::Hook::Hook(const Cancellation& cancellation, std::function<void()> action)
    : cancellation_(cancellation) {
  const absl::MutexLock lock(&cancellation_.mutex_);
  if (cancellation_.cancelled_) action();
  entry_ = cancellation_.actions_.insert(cancellation_.actions_.end(), std::move(action));
}

Cancellation::Hook::~Hook() {
  const absl::MutexLock lock(&cancellation_.mutex_);
  cancellation_.actions_.erase(entry_);
}

const Cancellation& Cancellation::Never() {
  static const auto& never = *new Cancellation;
  return never;
}

void Cancellation::Cancel() {
  const absl::MutexLock lock(&mutex_);
  if (std::exchange(cancelled_, true)) return;
  for (const auto& action : actions_) action();
}

bool Cancellation::cancelled() const {
  const absl::MutexLock lock(&mutex_);
  return cancelled_;
}

bool Cancellation::Sleep(absl::Duration duration) const {
  const absl::MutexLock lock(&mutex_);
  return !mutex_.AwaitWithTimeout(absl::Condition(&cancelled_), duration);
}

}  // namespace uc

#include "tools/uc/framework/interrupts.h"

#include <utility>

namespace uc::cli {

Interrupts::Catch::Catch(Interrupts* interrupts, const Cancellation& command)
    : interrupts_(interrupts), hook_(command, [this] { cancellation_.Cancel(); }) {
  if (interrupts_ != nullptr) interrupts_->Aim(&cancellation_);
}

Interrupts::Catch::~Catch() {
  if (interrupts_ != nullptr) interrupts_->Aim(nullptr);
}

Interrupts::Forward::Forward(Interrupts* interrupts, std::function<bool(int)> take)
    : interrupts_(interrupts) {
  if (interrupts_ == nullptr) return;
  const absl::MutexLock lock(&interrupts_->mutex_);
  interrupts_->take_ = std::move(take);
}

Interrupts::Forward::~Forward() {
  if (interrupts_ == nullptr) return;
  const absl::MutexLock lock(&interrupts_->mutex_);
  interrupts_->take_ = nullptr;
}

bool Interrupts::Offer(int signal) {
  const absl::MutexLock lock(&mutex_);
  return take_ != nullptr && take_(signal);
}

bool Interrupts::Deliver() {
  const absl::MutexLock lock(&mutex_);
  if (target_ == nullptr) return false;
  std::exchange(target_, nullptr)->Cancel();
  return true;
}

void Interrupts::Aim(Cancellation* target) {
  const absl::MutexLock lock(&mutex_);
  target_ = target;
}

}  // namespace uc::cli

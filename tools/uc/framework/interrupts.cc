#include "tools/uc/framework/interrupts.h"

#include <utility>

namespace uc::cli {

Interrupts::Catch::Catch(Interrupts* interrupts, const Cancellation& command)
    : interrupts_(interrupts), hook_(command, [this] { cancellation_.Cancel(); }) {
  if (interrupts_ != nullptr) interrupts_->SetTarget(&cancellation_);
}

Interrupts::Catch::~Catch() {
  if (interrupts_ != nullptr) interrupts_->SetTarget(nullptr);
}

Interrupts::Forward::Forward(Interrupts* interrupts, std::function<bool(int)> handler)
    : interrupts_(interrupts) {
  if (interrupts_ == nullptr) return;
  const absl::MutexLock lock(&interrupts_->mutex_);
  interrupts_->handler_ = std::move(handler);
}

Interrupts::Forward::~Forward() {
  if (interrupts_ == nullptr) return;
  const absl::MutexLock lock(&interrupts_->mutex_);
  interrupts_->handler_ = nullptr;
}

bool Interrupts::Offer(int signal) {
  const absl::MutexLock lock(&mutex_);
  return handler_ != nullptr && handler_(signal);
}

bool Interrupts::Deliver() {
  const absl::MutexLock lock(&mutex_);
  if (target_ == nullptr) return false;
  std::exchange(target_, nullptr)->Cancel();
  return true;
}

void Interrupts::SetTarget(Cancellation* target) {
  const absl::MutexLock lock(&mutex_);
  target_ = target;
}

}  // namespace uc::cli

#include "tools/uc/interrupts.h"

#include <utility>

namespace uc::cli {

Interrupts::Catch::Catch(Interrupts* interrupts, const Cancellation& command)
    : interrupts_(interrupts), hook_(command, [this] { cancellation_.Cancel(); }) {
  if (interrupts_ != nullptr) interrupts_->Aim(&cancellation_);
}

Interrupts::Catch::~Catch() {
  if (interrupts_ != nullptr) interrupts_->Aim(nullptr);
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

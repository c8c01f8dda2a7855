#pragma once

#include <atomic>
#include <memory>

namespace uc::streams {

// Limits how many operations are under way at once. Each operation holds a Permit, which frees its
// share when it is destroyed and must not outlive this object. Thread-safe.
class ConcurrencyLimit {
  struct Releaser {
    void operator()(ConcurrencyLimit* owner) const { --owner->taken_; }
  };

 public:
  using Permit = std::unique_ptr<ConcurrencyLimit, Releaser>;

  explicit ConcurrencyLimit(int limit) : limit_(limit) {}

  int limit() const { return limit_; }

  // Returns a permit, or null if the limit has been reached.
  Permit TryAcquire() {
    for (int taken = taken_; taken < limit_;) {
      if (taken_.compare_exchange_weak(taken, taken + 1)) return Permit(this);
    }
    return nullptr;
  }

 private:
  const int limit_;
  std::atomic<int> taken_ = 0;
};

}  // namespace uc::streams

#pragma once

#include <atomic>
#include <memory>

namespace uc {

// Limits how many operations are under way at once. Each operation holds a Permit, which frees its
// share when it is destroyed and must not outlive this object. Thread-safe.
class StreamCap {
  struct Leave {
    void operator()(StreamCap* cap) const { --cap->taken_; }
  };

 public:
  using Place = std::unique_ptr<StreamCap, Leave>;

  explicit StreamCap(int limit) : limit_(limit) {}

  int limit() const { return limit_; }

  // Returns a permit, or null if the limit has been reached.
  Place Take() {
    for (int taken = taken_; taken < limit_;) {
      if (taken_.compare_exchange_weak(taken, taken + 1)) return Place(this);
    }
    return nullptr;
  }

 private:
  const int limit_;
  std::atomic<int> taken_ = 0;
};

}  // namespace uc

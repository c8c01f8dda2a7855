#pragma once

#include <atomic>
#include <memory>

namespace uc {

// Counts what is under way, up to a limit. Thread-safe.
class StreamCap {
  struct Leave {
    void operator()(StreamCap* cap) const { --cap->taken_; }
  };

 public:
  using Place = std::unique_ptr<StreamCap, Leave>;

  explicit StreamCap(int limit) : limit_(limit) {}

  int limit() const { return limit_; }

  // Null if every place is taken.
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

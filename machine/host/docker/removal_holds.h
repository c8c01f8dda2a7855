#pragma once

#include <set>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace uc::docker {

// Delays the removal of a container briefly, so that the readers of its log get the last lines.
// Each reader keeps a Hold, and the remover calls Await. Thread-safe.
class RemovalHolds {
 public:
  // Holds the container `name` while this object exists. The RemovalHolds must outlive it.
  class Hold {
   public:
    Hold(RemovalHolds& holds, std::string name) : holds_(holds), name_(std::move(name)) {
      const absl::MutexLock lock(&holds_.mutex_);
      holds_.names_.insert(name_);
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      const absl::MutexLock lock(&holds_.mutex_);
      holds_.names_.erase(holds_.names_.find(name_));
    }

   private:
    RemovalHolds& holds_;
    const std::string name_;
  };

  // Waits until the container has no hold, but for at most two seconds.
  void Await(const std::string& name) {
    const absl::MutexLock lock(&mutex_);
    const auto free = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !names_.contains(name); };
    mutex_.AwaitWithTimeout(absl::Condition(&free), absl::Seconds(2));
  }

 private:
  absl::Mutex mutex_;
  std::multiset<std::string> names_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::docker

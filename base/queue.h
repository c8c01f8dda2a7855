#pragma once

#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace uc {

// A thread-safe queue that carries items from any number of producers to one consumer. The queue is
// unbounded, so the producers must limit how much they push.
template <typename T>
class Queue {
 public:
  void Push(T item) {
    const absl::MutexLock lock(&mutex_);
    items_.push_back(std::move(item));
  }

  // Waits for at least one item and returns all of them. Returns none if the deadline comes first.
  std::vector<T> PopAll(absl::Time deadline = absl::InfiniteFuture()) {
    const absl::MutexLock lock(&mutex_);
    mutex_.AwaitWithDeadline(absl::Condition(
                                 +[](std::vector<T>* items) { return !items->empty(); }, &items_),
                             deadline);
    return std::exchange(items_, {});
  }

 private:
  absl::Mutex mutex_;
  std::vector<T> items_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

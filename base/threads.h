// Worker and TaskGroup, the two ways to run background work. Both cancel and join their threads
// when destroyed, so declare them after the members that their work uses.
#pragma once

#include <functional>
#include <list>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/cancellation.h"

namespace uc {

// A background loop that runs `pass` on its own thread. A pass runs at once, after each Wake, and
// when the delay that the last pass returned is over. Any number of wakes during a pass add one
// more pass. Wake is thread-safe.
class Worker {
 public:
  using Pass = std::function<absl::Duration(const Cancellation& stopping)>;

  explicit Worker(Pass pass);
  ~Worker();

  void Wake();

 private:
  void Loop(const Pass& pass);

  Cancellation stopping_;
  absl::Mutex mutex_;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

// Wraps `work` as a pass for a Worker. After a success the pass waits for the next Wake. After a
// failure the pass logs the error under `activity`, and runs again after `delay`.
Worker::Pass RetryOnFailure(std::string activity,
                            std::function<absl::Status(const Cancellation&)> work,
                            absl::Duration delay = absl::Seconds(1));

// Calls `work` with each index below `count`, on at most `width` threads, and waits for all calls.
void ForEachInParallel(size_t count, size_t width, const std::function<void(size_t)>& work);

// Runs each task on a thread of its own. Destroying the group cancels the tasks and waits for them.
// Thread-safe.
class TaskGroup {
 public:
  TaskGroup() = default;
  ~TaskGroup();

  // Starts `task`. Does nothing once the group is being destroyed.
  void Run(std::function<void(const Cancellation& stopping)> task);

  // Returns when every task started so far has ended, without cancelling any.
  void Wait();

 private:
  struct Task {
    std::thread thread;
    bool done = false;
  };

  Cancellation stopping_;
  absl::Mutex mutex_;
  std::list<Task> tasks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

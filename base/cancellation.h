#pragma once

#include <functional>
#include <list>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace uc {

// A signal that asks blocking work on other threads to give up. The work can poll the signal, sleep
// on it, or register a Hook that wakes it. Thread-safe. A cancellation cannot be reset.
class Cancellation {
 public:
  // Runs `action` when the Cancellation is cancelled, or at once if that has already happened. The
  // action never runs after the hook is destroyed, and must not block or use the Cancellation. The
  // Cancellation must outlive the hook.
  class Hook {
   public:
    Hook(const Cancellation& cancellation, std::function<void()> action);
    Hook(const Hook&) = delete;
    Hook& operator=(const Hook&) = delete;
    ~Hook();

   private:
    const Cancellation& cancellation_;
    std::list<std::function<void()>>::iterator entry_;
  };

  // Returns a Cancellation that nobody can cancel, for use as a default argument.
  static const Cancellation& Never();

  void Cancel();
  bool cancelled() const;

  // Sleeps for `duration` and returns true, or returns false as soon as it is cancelled.
  bool Sleep(absl::Duration duration) const;

 private:
  mutable absl::Mutex mutex_;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  mutable std::list<std::function<void()>> actions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

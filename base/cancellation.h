#pragma once

#include <functional>
#include <list>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace uc {

// Asks blocking work on other threads to give up. Thread-safe; it cannot be reset.
class Cancellation {
 public:
  // Runs `action` when cancelled, or at once if that has happened, but never after the hook is
  // gone. The action must not block or use the Cancellation.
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

  // One that nobody can cancel, as a default argument.
  static const Cancellation& Never();

  void Cancel();
  bool cancelled() const;

  // Returns false, early, if cancelled.
  bool Sleep(absl::Duration duration) const;

 private:
  mutable absl::Mutex mutex_;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  mutable std::list<std::function<void()>> actions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

#pragma once

#include <functional>

#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"

namespace uc::cli {

// Lets a command take a Ctrl-C for itself, which would otherwise cancel all of it. Thread-safe.
class Interrupts {
 public:
  // While it lives, it takes the next Ctrl-C. There is one at a time.
  class Catch {
   public:
    // With no `interrupts`, it only follows `command`.
    Catch(Interrupts* interrupts, const Cancellation& command);
    Catch(const Catch&) = delete;
    Catch& operator=(const Catch&) = delete;
    ~Catch();

    // Cancelled by that Ctrl-C, or with the command.
    const Cancellation& cancellation() const { return cancellation_; }

   private:
    Interrupts* interrupts_;
    Cancellation cancellation_;
    Cancellation::Hook hook_;
  };

  // While it lives, `take` is offered SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGWINCH first, on
  // another thread, and returns whether that is all for the signal. There is one at a time.
  class Forward {
   public:
    Forward(Interrupts* interrupts, std::function<bool(int signal)> take);
    Forward(const Forward&) = delete;
    Forward& operator=(const Forward&) = delete;
    ~Forward();

   private:
    Interrupts* interrupts_;
  };

  // Returns whether a Forward took it.
  bool Offer(int signal);

  // Returns whether a Catch took it.
  bool Deliver();

 private:
  void Aim(Cancellation* target);

  absl::Mutex mutex_;
  Cancellation* target_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::function<bool(int)> take_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::cli

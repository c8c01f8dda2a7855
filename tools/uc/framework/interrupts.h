#pragma once

#include <functional>

#include "absl/synchronization/mutex.h"
#include "base/cancellation.h"

namespace uc::cli {

// Lets a command handle signals itself, which would otherwise cancel the whole command. The signal
// thread in main.cc calls Offer and Deliver, and a command creates a Catch or a Forward.
// Thread-safe.
class Interrupts {
 public:
  // While a Catch exists, the next Ctrl-C cancels only its own cancellation. At most one may exist.
  class Catch {
   public:
    // If `interrupts` is null, only `command` cancels the Catch.
    Catch(Interrupts* interrupts, const Cancellation& command);
    Catch(const Catch&) = delete;
    Catch& operator=(const Catch&) = delete;
    ~Catch();

    // Is cancelled by the next Ctrl-C, or when the whole command is.
    const Cancellation& cancellation() const { return cancellation_; }

   private:
    Interrupts* interrupts_;
    Cancellation cancellation_;
    Cancellation::Hook hook_;
  };

  // While a Forward exists, `handler` gets SIGINT, SIGTERM, SIGHUP, SIGQUIT and SIGWINCH first, on
  // another thread, and returns whether it has dealt with the signal. At most one may exist.
  class Forward {
   public:
    Forward(Interrupts* interrupts, std::function<bool(int signal)> handler);
    Forward(const Forward&) = delete;
    Forward& operator=(const Forward&) = delete;
    ~Forward();

   private:
    Interrupts* interrupts_;
  };

  // Returns whether a Forward has dealt with the signal.
  bool Offer(int signal);

  // Returns whether a Catch has taken the Ctrl-C.
  bool Deliver();

 private:
  void SetTarget(Cancellation* target);

  absl::Mutex mutex_;
  Cancellation* target_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::function<bool(int)> handler_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::cli

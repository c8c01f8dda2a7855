// Notices that Docker hangs. The header is private to this folder.
#pragma once

#include <functional>
#include <list>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/cancellation.h"
#include "base/threads.h"

namespace uc::docker {

// Tells a hung Docker from a slow call. A call may be silent for long, as a pull is while a large
// layer is extracted. So while any call is silent, the watchdog asks Docker a question of its own,
// and cancels the silent calls only if that gets no answer either. Thread-safe.
class Watchdog {
 public:
  struct Options {
    // How long a call may be silent before Docker is asked, and how often it is then asked.
    absl::Duration interval = absl::Seconds(5);
    // How long Docker gets to answer.
    absl::Duration timeout = absl::Seconds(30);
    // Asks Docker, and returns DeadlineExceeded if it is silent. A `thorough` question also needs
    // containerd, and costs more.
    std::function<absl::Status(bool thorough, absl::Duration timeout, const Cancellation&)> ask;
  };

  // One call to Docker, which is watched for as long as this object lives.
  class Call {
   public:
    // An `idle` call, such as one that waits for events, is expected to be silent.
    Call(Watchdog& watchdog, const Cancellation& caller, bool idle);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    // Is cancelled by the caller, or when Docker hangs.
    const Cancellation& cancellation() const { return cancellation_; }
    void NoteProgress();

   private:
    friend class Watchdog;

    Watchdog& watchdog_;
    const bool idle_;
    Cancellation cancellation_;
    const Cancellation::Hook hook_;
    // The watchdog's mutex guards these two fields.
    absl::Time progress_at_;
    std::list<Call*>::iterator entry_;
  };

  explicit Watchdog(Options options);

  // Returns whether Docker has left the last question unanswered.
  bool hung() const;

 private:
  absl::Duration Check(const Cancellation& stopping);

  const Options options_;
  mutable absl::Mutex mutex_;
  std::list<Call*> calls_ ABSL_GUARDED_BY(mutex_);
  bool hung_ ABSL_GUARDED_BY(mutex_) = false;
  Worker worker_;
};

}  // namespace uc::docker

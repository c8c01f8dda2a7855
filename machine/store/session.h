#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/store/mirror.h"

namespace uc {

// A daemon's lease: while it lasts the machine counts as live, and keeps its locks. Thread-safe.
class Session {
 public:
  // Held until it is destroyed or the lease ends, so every write made under it needs its guard.
  class Lock {
   public:
    Lock(Session& session, Transaction::Guard guard)
        : session_(session), guard_(std::move(guard)) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { session_.Release(guard_); }

    // Its revision is higher than that of any earlier holder.
    const Transaction::Guard& guard() const { return guard_; }

   private:
    Session& session_;
    const Transaction::Guard guard_;
  };

  Session(Mirror& mirror, std::string machine_id);

  // AlreadyExists if it is held.
  absl::StatusOr<std::unique_ptr<Lock>> TryLock(const std::string& name);

 private:
  absl::Status KeepAlive();
  absl::Status Open();
  void Release(const Transaction::Guard& guard);
  absl::Status ReleasePending();

  Mirror& mirror_;
  const std::string machine_id_;

  absl::Mutex mutex_;
  // Zero while there is none.
  int64_t lease_ ABSL_GUARDED_BY(mutex_) = 0;
  // Locks that nobody here wants any more, and that the store may still show.
  std::vector<Transaction::Guard> unreleased_ ABSL_GUARDED_BY(mutex_);
  // An attempt to lock ended with no answer, so the lease may hold a lock that nobody knows of.
  bool tainted_ ABSL_GUARDED_BY(mutex_) = false;

  Worker keeper_;
};

}  // namespace uc

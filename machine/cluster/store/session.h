#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"

namespace uc::store {

// Holds a daemon's lease in the store. While the lease lasts, the machine counts as live and keeps
// its locks. Background threads renew the lease, and get a new one if it expires. Thread-safe.
class Session {
 public:
  // A cluster-wide lock, held until it is destroyed or the lease expires. The lease can expire
  // unnoticed, so every write under the lock must carry guard(). The session must outlive the lock.
  class Lock {
   public:
    Lock(Session& session, std::string token, Transaction::Guard guard)
        : session_(session), token_(std::move(token)), guard_(std::move(guard)) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { session_.Release(token_); }

    // The guard's revision is higher than that of any earlier holder of the lock.
    const Transaction::Guard& guard() const { return guard_; }

   private:
    Session& session_;
    const std::string token_;
    const Transaction::Guard guard_;
  };

  Session(Mirror& mirror, std::string machine_id);

  const std::string& machine_id() const { return machine_id_; }

  // Takes the lock `name`. Returns AlreadyExists if the lock is held.
  absl::StatusOr<std::unique_ptr<Lock>> TryLock(const std::string& name);

 private:
  absl::Status KeepAlive(const Cancellation& stopping);
  absl::StatusOr<int64_t> Grant(const Cancellation& stopping);
  // Lists the machine as live under the lease.
  absl::Status Announce(int64_t lease);
  // Renews the lease, and returns the time until the next renewal.
  absl::Duration Renew();
  void ForgetLease(int64_t lease);
  void Release(const std::string& token);
  absl::Status DeleteStaleLocks(int64_t lease);

  Mirror& mirror_;
  const std::string machine_id_;
  // Tells this session's leases from those of an earlier daemon.
  const std::string token_;

  absl::Mutex mutex_;
  // The lease that is being renewed, from the moment it is granted. Zero while there is no lease.
  int64_t granted_lease_ ABSL_GUARDED_BY(mutex_) = 0;
  // The same lease, once the store lists the machine as live under it. Zero until then.
  int64_t announced_lease_ ABSL_GUARDED_BY(mutex_) = 0;
  // The tokens of the locks that are held or being taken. Any other lock under this lease is stale:
  // it has been released, or it comes from a request that got no answer or arrived late.
  std::set<std::string> lock_tokens_ ABSL_GUARDED_BY(mutex_);

  Worker keep_alive_worker_;
  // Renewals have their own thread, so that a slow write cannot delay them.
  std::optional<Worker> renew_worker_;
};

}  // namespace uc::store

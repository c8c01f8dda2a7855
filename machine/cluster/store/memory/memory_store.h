#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "machine/cluster/store/store.h"

namespace uc::store {

// Implements Store in memory. A lease lasts until it is revoked, so a test expires a lease by
// revoking it. Thread-safe.
class MemoryStore : public Store {
 public:
  // Starts or ends an outage, during which every call returns Unavailable.
  void SetOutage(bool outage);
  // Commits even during an outage, as another machine could, and then discards all history.
  void CommitAndCompact(const Transaction& transaction);

  absl::StatusOr<Listing> List() override;
  absl::StatusOr<int64_t> Revision() override;
  absl::StatusOr<int64_t> Commit(const Transaction& transaction) override;
  absl::Status Watch(int64_t revision, const std::vector<std::string>& prefixes,
                     absl::Duration duration, const Watcher& watcher,
                     const Cancellation& cancellation) override;
  absl::StatusOr<int64_t> GrantLease(absl::Duration lifetime) override;
  absl::Status RenewLease(int64_t lease) override;
  absl::Status RevokeLease(int64_t lease) override;

 private:
  absl::Status CheckReachable() const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  absl::Status Check(const Transaction& transaction) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void Write(const Transaction& transaction) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Mutex mutex_;
  bool outage_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t revision_ ABSL_GUARDED_BY(mutex_) = 1;
  int64_t compacted_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t last_lease_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, StoreEntry> entries_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, std::vector<StoreEntry>> history_ ABSL_GUARDED_BY(mutex_);
  std::set<int64_t> leases_ ABSL_GUARDED_BY(mutex_);
  // The lease of each key.
  std::map<std::string, int64_t> lease_of_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::store

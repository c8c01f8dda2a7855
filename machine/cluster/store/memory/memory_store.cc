#include "machine/cluster/store/memory/memory_store.h"

#include <algorithm>
#include <iterator>

#include "absl/time/clock.h"
#include "base/status.h"

namespace uc::store {
namespace {

bool Covers(const Transaction::Delete& deletion, const std::string& key) {
  return deletion.prefix ? key.starts_with(deletion.key) : key == deletion.key;
}

}  // namespace

void MemoryStore::SetOutage(bool outage) {
  const absl::MutexLock lock(&mutex_);
  outage_ = outage;
}

void MemoryStore::CommitAndCompact(const Transaction& transaction) {
  const absl::MutexLock lock(&mutex_);
  Write(transaction);
  compacted_ = revision_;
}

absl::StatusOr<Store::Listing> MemoryStore::List() {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(CheckReachable());
  Listing listing = {.revision = revision_};
  for (const auto& [key, entry] : entries_) listing.entries.push_back(entry);
  return listing;
}

absl::StatusOr<int64_t> MemoryStore::Revision() {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(CheckReachable());
  return revision_;
}

absl::StatusOr<int64_t> MemoryStore::Commit(const Transaction& transaction) {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(CheckReachable());
  UC_RETURN_IF_ERROR(Check(transaction));
  Write(transaction);
  return revision_;
}

absl::Status MemoryStore::Watch(int64_t revision, const std::vector<std::string>& prefixes,
                                absl::Duration duration, const Watcher& watcher,
                                const Cancellation& cancellation) {
  const absl::Time deadline = absl::Now() + duration;
  bool cancelled = false;
  const Cancellation::Hook hook(cancellation, [&] {
    const absl::MutexLock lock(&mutex_);
    cancelled = true;
  });
  int64_t backlog_end = 0;
  for (bool first = true;; first = false) {
    const auto has_event = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      return first || cancelled || outage_ || revision_ > revision;
    };
    std::vector<StoreEntry> changes;
    {
      const absl::MutexLock lock(&mutex_);
      if (!mutex_.AwaitWithDeadline(absl::Condition(&has_event), deadline)) {
        return absl::DeadlineExceededError("the watch is over");
      }
      if (cancelled) return absl::CancelledError("cancelled");
      UC_RETURN_IF_ERROR(CheckReachable());
      if (revision < compacted_) return absl::OutOfRangeError("compacted");
      // As in etcd, what is older than the watch comes in one batch, and later revisions one by
      // one.
      if (first) backlog_end = revision_;
      for (const int64_t last = first ? revision : std::max(revision + 1, backlog_end);
           revision < last;)
        std::ranges::copy(history_.at(++revision), std::back_inserter(changes));
    }
    if (!prefixes.empty()) {
      std::erase_if(changes,
                    [&](const StoreEntry& change) { return !IsUnder(change.key, prefixes); });
    }
    if (first || !changes.empty()) UC_RETURN_IF_ERROR(watcher(changes));
  }
}

absl::StatusOr<int64_t> MemoryStore::GrantLease(absl::Duration /*lifetime*/) {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(CheckReachable());
  return *leases_.insert(++last_lease_).first;
}

absl::Status MemoryStore::RenewLease(int64_t lease) {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(CheckReachable());
  return leases_.contains(lease) ? absl::OkStatus() : absl::NotFoundError("no such lease");
}

absl::Status MemoryStore::RevokeLease(int64_t lease) {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(CheckReachable());
  if (leases_.erase(lease) == 0) return absl::NotFoundError("no such lease");
  Transaction transaction;
  for (const auto& [key, key_lease] : lease_of_) {
    if (key_lease == lease) transaction.deletes.push_back({key});
  }
  Write(transaction);
  return absl::OkStatus();
}

absl::Status MemoryStore::CheckReachable() const {
  return outage_ ? absl::UnavailableError("the store is out") : absl::OkStatus();
}

absl::Status MemoryStore::Check(const Transaction& transaction) const {
  for (const Transaction::Guard& guard : transaction.guards) {
    const auto found = entries_.find(guard.key);
    const StoreEntry entry = found == entries_.end() ? StoreEntry() : found->second;
    const bool created = guard.kind == Transaction::Guard::kCreatedAt;
    if ((created ? entry.create_revision : entry.mod_revision) != guard.revision) {
      return absl::AbortedError("a guard does not hold");
    }
  }
  std::set<std::string> written;
  for (const Transaction::Put& put : transaction.puts) {
    bool twice = !written.insert(put.key).second;
    for (const auto& deletion : transaction.deletes) twice = twice || Covers(deletion, put.key);
    if (twice) return absl::InvalidArgumentError("a key is written twice");
    if (put.lease != 0 && !leases_.contains(put.lease)) return absl::NotFoundError("no such lease");
  }
  return absl::OkStatus();
}

void MemoryStore::Write(const Transaction& transaction) {
  const int64_t next = revision_ + 1;
  std::vector<StoreEntry> changes;
  for (const Transaction::Put& put : transaction.puts) {
    StoreEntry& entry = entries_[put.key];
    entry = {put.key, put.value, entry.value ? entry.create_revision : next, next};
    lease_of_[put.key] = put.lease;
    changes.push_back(entry);
  }
  for (const Transaction::Delete& deletion : transaction.deletes) {
    auto entry = entries_.lower_bound(deletion.key);
    for (; entry != entries_.end() && Covers(deletion, entry->first);
         entry = entries_.erase(entry)) {
      changes.push_back({.key = entry->first, .mod_revision = next});
    }
  }
  if (!changes.empty()) history_[++revision_] = changes;
}

}  // namespace uc::store

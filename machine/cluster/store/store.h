// The interface to the cluster's agreed state: a key-value store with revisions, transactions,
// watches and leases.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"

namespace uc::store {

// A key's current state, or its state after one change.
struct StoreEntry {
  std::string key;
  // Nullopt if the change deleted the key.
  std::optional<std::string> value;
  int64_t create_revision = 0;
  int64_t mod_revision = 0;
};

// An atomic set of writes. If every guard holds, all the writes happen at one revision. No key may
// be written twice.
struct Transaction {
  // A condition that holds if the key was created, or last changed, at `revision`. A revision of
  // zero means that the key is absent.
  struct Guard {
    enum Kind { kCreatedAt, kChangedAt };

    std::string key;
    Kind kind = kChangedAt;
    int64_t revision = 0;
  };

  struct Put {
    std::string key;
    std::string value;
    // If `lease` is not zero, the key is deleted when that lease ends.
    int64_t lease = 0;
  };

  struct Delete {
    std::string key;
    bool prefix = false;
  };

  // The limits of one transaction. etcd is configured to allow twice as much.
  static constexpr size_t kMaxWrites = 2048;
  static constexpr size_t kMaxBytes = 4 << 20;

  std::vector<Guard> guards;
  std::vector<Put> puts;
  std::vector<Delete> deletes;
};

// A consistent key-value store: etcd in a daemon, and MemoryStore in tests. A call that finds no
// quorum within a few seconds returns Unavailable, and a write that fails this way may still have
// happened. Thread-safe.
class Store {
 public:
  struct Listing {
    std::vector<StoreEntry> entries;
    int64_t revision = 0;
  };

  // Receives whole revisions, in order. The first call has no changes, and signals that the watch
  // is established.
  using Watcher = std::function<absl::Status(const std::vector<StoreEntry>& changes)>;

  virtual ~Store() = default;

  // Returns all entries at one revision, in key order.
  virtual absl::StatusOr<Listing> List() = 0;

  // Returns a revision at least as high as that of every write that has returned.
  virtual absl::StatusOr<int64_t> Revision() = 0;

  // Returns the store's revision after the transaction. Returns Aborted if a guard did not hold;
  // after a lost reply, the cause may be an earlier copy of this same transaction.
  virtual absl::StatusOr<int64_t> Commit(const Transaction& transaction) = 0;

  // Delivers the changes after `revision` until something fails, and returns that failure:
  // OutOfRange if the changes are compacted, DeadlineExceeded after `duration`, or the watcher's
  // own error. With `prefixes`, only the keys under them are delivered, in no certain order.
  virtual absl::Status Watch(int64_t revision, const std::vector<std::string>& prefixes,
                             absl::Duration duration, const Watcher& watcher,
                             const Cancellation& cancellation) = 0;

  virtual absl::StatusOr<int64_t> GrantLease(absl::Duration lifetime) = 0;
  // RenewLease and RevokeLease return NotFound if the lease has ended.
  virtual absl::Status RenewLease(int64_t lease) = 0;
  virtual absl::Status RevokeLease(int64_t lease) = 0;
};

// Returns whether the key starts with one of the prefixes.
bool IsUnder(const std::string& key, const std::vector<std::string>& prefixes);

// Commits writes that need not be atomic, in as many transactions as their size requires. Every
// transaction carries all the guards. The deletes are committed first. Returns the revision of the
// last transaction, or zero if there was nothing to write.
absl::StatusOr<int64_t> CommitInBatches(Store& store, Transaction writes);

}  // namespace uc::store

// The cluster's agreed state: keys and values with revisions, transactions, watches and leases.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/cancellation.h"

namespace uc {

// A key as it stands, or as one change left it.
struct StoreEntry {
  std::string key;
  // None if the change deleted it.
  std::optional<std::string> value;
  int64_t create_revision = 0;
  int64_t mod_revision = 0;
};

// If every guard holds, all the writes happen at one revision. No key may be written twice.
struct Transaction {
  // Holds if the key was created, or last changed, at `revision`. Zero means that it is absent.
  struct Guard {
    enum Kind { kCreatedAt, kChangedAt };

    std::string key;
    Kind kind = kChangedAt;
    int64_t revision = 0;
  };

  struct Put {
    std::string key;
    std::string value;
    // If not zero, the key goes when the lease does.
    int64_t lease = 0;
  };

  struct Delete {
    std::string key;
    bool prefix = false;
  };

  // What one transaction may hold. The server is set to allow twice as much.
  static constexpr size_t kMaxWrites = 2048;
  static constexpr size_t kMaxBytes = 4 << 20;

  std::vector<Guard> guards;
  std::vector<Put> puts;
  std::vector<Delete> deletes;
};

// Thread-safe. A call that finds no quorum within a few seconds is Unavailable; a write that ends
// so may have happened.
class Store {
 public:
  struct Listing {
    std::vector<StoreEntry> entries;
    int64_t revision = 0;
  };

  // Gets whole revisions, in order; at first it gets none, to say that the watch is in place.
  using Watcher = std::function<absl::Status(const std::vector<StoreEntry>& changes)>;

  virtual ~Store() = default;

  // Everything, at one revision, in the order of the keys.
  virtual absl::StatusOr<Listing> List() = 0;

  // No write that has returned is later than this.
  virtual absl::StatusOr<int64_t> Revision() = 0;

  // Returns the store's revision afterwards. Aborted if a guard did not hold, which after a lost
  // reply may be the doing of this very transaction.
  virtual absl::StatusOr<int64_t> Commit(const Transaction& transaction) = 0;

  // Delivers the changes after `revision` until something fails, and returns what did: OutOfRange
  // if they are no longer kept, DeadlineExceeded after `duration`, or the watcher's own error.
  virtual absl::Status Watch(int64_t revision, absl::Duration duration, const Watcher& watcher,
                             const Cancellation& cancellation) = 0;

  virtual absl::StatusOr<int64_t> GrantLease(absl::Duration lifetime) = 0;
  // Both are NotFound if the lease has ended.
  virtual absl::Status RenewLease(int64_t lease) = 0;
  virtual absl::Status RevokeLease(int64_t lease) = 0;
};

// Commits writes that need not be atomic, in as many transactions as their size takes, each under
// all the guards. The deletes come first.
absl::Status CommitInBatches(Store& store, Transaction writes);

}  // namespace uc

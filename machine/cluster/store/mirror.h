#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "machine/cluster/store/codec.h"
#include "machine/cluster/store/store.h"
#include "machine/cluster/store/view.h"
#include "machine/host/sqlite/database.h"

namespace uc {

// Keys of the store, some perhaps twice. No list means that any may have changed.
using ChangedKeys = std::optional<std::vector<absl::string_view>>;

// A full copy of the store, in memory and on disk, from which a machine boots and serves with no
// quorum. All reads of cluster state go through it. Thread-safe.
class Mirror {
 public:
  // Calls `on_change` after each change to a key under one of `prefixes`, and whenever the mirror
  // gains or loses the store, for as long as it exists. The call must not block.
  class Subscription {
   public:
    Subscription(Mirror& mirror, std::vector<std::string> prefixes,
                 std::function<void()> on_change);
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription();

   private:
    friend class Mirror;

    Mirror& mirror_;
    const std::vector<std::string> prefixes_;
    const std::function<void()> on_change_;
  };

  // Replaces the copy on disk. No Mirror may be using `database`.
  static absl::Status Seed(Database& database, const v1::StoreCopy& copy);

  // Loads the copy on disk. It will follow only a store of the epoch `epoch_id`.
  static absl::StatusOr<std::unique_ptr<Mirror>> Open(Database& database, Store& store, Codec codec,
                                                      std::string epoch_id);

  // The copy on disk, and its revision. A damaged value does not replace a good one there.
  absl::StatusOr<v1::StoreCopy> Export() const;
  absl::StatusOr<int64_t> SavedRevision() const;

  // Starts following the store.
  void Follow();

  // Ends every wait, now and later, with Unavailable.
  void Close();

  Store& store() const { return store_; }
  const Codec& codec() const { return codec_; }

  // Returns `read(view)`. It must not block or call the mirror.
  template <typename Function>
  auto Read(Function read) const {
    const absl::ReaderMutexLock lock(&mutex_);
    return read(view_);
  }

  // Returns `read(view, changed)`, with what has changed since the last call with this `place`,
  // which starts as zero.
  template <typename Function>
  auto ReadChanges(uint64_t& place, Function read) const {
    const absl::ReaderMutexLock lock(&mutex_);
    return read(view_, TakeChanges(place));
  }

  // Waits until `condition` holds; it is called as `read` is, and often. DeadlineExceeded if time
  // is up.
  absl::Status Await(const std::function<bool(const ClusterView&)>& condition,
                     absl::Duration timeout) const;

  // Unavailable if that takes more than a few seconds.
  absl::Status AwaitRevision(int64_t revision) const;

  // Waits until it holds every write that had returned before this call.
  absl::Status Sync() const;

  // Commits, and waits until the mirror shows the result.
  absl::Status Commit(const Transaction& transaction) const;

  // Has `edit` build a transaction from a fresh view, and commits it; if someone else's write fails
  // a guard, does so again. An empty transaction is not sent.
  //
  // The keys that it writes are guarded here; `edit` adds guards for what else it relies on. A
  // request that the store gets twice, or late, takes effect once and undoes no later Update.
  // ResourceExhausted if it would add much to a store that is full.
  absl::Status Update(
      const std::function<absl::Status(const ClusterView&, Transaction&)>& edit) const;

 private:
  Mirror(Database& database, Store& store, Codec codec, std::string epoch_id)
      : database_(database),
        store_(store),
        codec_(std::move(codec)),
        epoch_id_(std::move(epoch_id)) {}

  // For a guarded transaction with a put. False if a guard failed on someone else's write.
  absl::StatusOr<bool> CommitOnce(const Transaction& transaction) const;
  void NoteSeen(const std::vector<StoreEntry>& entries) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Duration FollowOnce(const Cancellation& stopping);
  absl::Status Relist();
  // The last readable value of a key, encoded. None if the view has no row for it.
  std::optional<std::string> EarlierValue(const std::string& key) const;
  void Save(const Database::Changes& changes);
  absl::Status ApplyChanges(const std::vector<StoreEntry>& changes);
  ChangedKeys TakeChanges(uint64_t& place) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void SetConnected(bool connected);
  void SetRefusal(const absl::Status& status);
  // With null, tells every subscriber.
  void Notify(const std::vector<StoreEntry>* changes);

  Database& database_;
  Store& store_;
  const Codec codec_;
  const std::string epoch_id_;

  // The follower's own.
  bool needs_relist_ = true;
  bool copy_is_whole_ = true;

  mutable absl::Mutex mutex_;
  ClusterView view_ ABSL_GUARDED_BY(mutex_);
  // How many changes there have been, a whole new view counting as one, and the latest keys.
  uint64_t change_count_ ABSL_GUARDED_BY(mutex_) = 1;
  std::deque<std::string> changed_keys_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  // Values that CommitOnce has sent, and the mirror has not met. A nonce makes each unique.
  mutable std::set<std::string> unseen_ ABSL_GUARDED_BY(mutex_);

  absl::Mutex subscriptions_mutex_;
  std::list<Subscription*> subscriptions_ ABSL_GUARDED_BY(subscriptions_mutex_);

  std::optional<Worker> follower_;
};

}  // namespace uc

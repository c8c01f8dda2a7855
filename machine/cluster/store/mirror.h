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

namespace uc::store {

// The keys of the store that have changed, possibly with duplicates. Nullopt means that any key may
// have changed.
using ChangedKeys = std::optional<std::vector<absl::string_view>>;

struct SleepTimes {
  // How long a mirror stays awake after it was last needed. Waking takes up to 100 ms.
  absl::Duration linger = absl::Seconds(5);
  // How often, on average, a sleeping mirror brings its copy up to date. The longest interval is a
  // third more, and must stay below the delay before a container's address is reused.
  absl::Duration refresh = absl::Seconds(21);
};

// A machine's full copy of the store, kept in memory and on disk. All reads of cluster state go
// through the mirror, so a machine can boot and serve without quorum. The database and the store
// must outlive the mirror. Thread-safe.
//
// The view is always the whole store at one revision. While nothing concerns its machine, the
// mirror sleeps and that revision falls behind: see topics.h. Any wait wakes the mirror.
class Mirror {
 public:
  // While a Subscription exists, it calls `on_change` after each change to a key under one of
  // `prefixes`, and whenever the mirror connects to the store or loses it. The constructor also
  // calls `on_change` once. The callback must not block.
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

  // Keeps the mirror awake while it exists, and for a few seconds longer.
  class WakeLock {
   public:
    explicit WakeLock(const Mirror& mirror) : mirror_(mirror) { mirror_.AddWaiter(); }
    WakeLock(const WakeLock&) = delete;
    WakeLock& operator=(const WakeLock&) = delete;
    ~WakeLock();

    // Waits for the changes that the mirror has slept through, if the store can be reached.
    void CatchUp() const;

   private:
    const Mirror& mirror_;
  };

  // Replaces the copy on disk. No Mirror may be using `database`.
  static absl::Status Seed(sqlite::Database& database, const v1::StoreCopy& copy);

  // Loads the copy on disk. The mirror will follow only a store of the epoch `epoch_id`.
  static absl::StatusOr<std::unique_ptr<Mirror>> Open(sqlite::Database& database, Store& store,
                                                      Codec codec, std::string epoch_id);

  // Export returns the copy on disk, and SavedRevision returns that copy's revision. On disk, a
  // damaged value never replaces a good one.
  absl::StatusOr<v1::StoreCopy> Export() const;
  absl::StatusOr<int64_t> SavedRevision() const;

  // Starts following the store. Without the id of its machine, the mirror never sleeps.
  void Follow(std::string machine_id = "", SleepTimes times = {});

  bool asleep() const;

  // Makes every current and future wait return Unavailable.
  void Close();

  Store& store() const { return store_; }
  const Codec& codec() const { return codec_; }

  // Returns `read(view)`. The function `read` must not block or call the mirror.
  template <typename Function>
  auto Read(Function read) const {
    const absl::ReaderMutexLock lock(&mutex_);
    return read(view_);
  }

  // Returns `read(view, changed)`, where `changed` lists the keys that have changed since the last
  // call with this `change_index`. The caller sets `change_index` to zero before the first call.
  template <typename Function>
  auto ReadChanges(uint64_t& change_index, Function read) const {
    const absl::ReaderMutexLock lock(&mutex_);
    return read(view_, TakeChanges(change_index));
  }

  // Waits until `condition` holds, or returns DeadlineExceeded. The condition is evaluated often,
  // and must not block or call the mirror.
  absl::Status Await(const std::function<bool(const ClusterView&)>& condition,
                     absl::Duration timeout) const;

  // Waits until the mirror has reached `revision`. Returns Unavailable after a few seconds.
  absl::Status AwaitRevision(int64_t revision) const;

  // Waits until the mirror holds every write that had returned before this call.
  absl::Status Sync() const;

  // Commits the transaction, announced on its topics, and waits until the mirror shows the result.
  absl::Status Commit(Transaction transaction) const;

  // Calls `edit` to build a transaction from an up-to-date view, and commits the transaction.
  // Starts over if another writer made a guard fail. An empty transaction is not sent.
  //
  // Update guards the keys that the transaction writes; `edit` must add guards for any other key
  // that it relies on. A request that reaches the store twice, or late, takes effect once and
  // undoes no later Update. Returns ResourceExhausted if the store is too full for the change.
  absl::Status Update(
      const std::function<absl::Status(const ClusterView&, Transaction&)>& edit) const;

 private:
  Mirror(sqlite::Database& database, Store& store, Codec codec, std::string epoch_id)
      : database_(database),
        store_(store),
        codec_(std::move(codec)),
        epoch_id_(std::move(epoch_id)) {}

  // Commits a guarded transaction that has at least one put. Returns false if another writer made a
  // guard fail.
  absl::StatusOr<bool> CommitOnce(const Transaction& transaction) const;
  void MarkReceived(const std::vector<StoreEntry>& entries) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Duration FollowOnce(const Cancellation& stopping);
  // WatchWhileAsleep and WatchWhileAwake return OK when it is time to choose between them again.
  absl::Status WatchWhileAsleep(const std::vector<std::string>& prefixes,
                                const Cancellation& woken);
  absl::Status WatchWhileAwake(const std::vector<std::string>& prefixes,
                               const Cancellation& stopping);
  // Lets changes gather in the store for a moment, unless the mirror is needed.
  void AwaitNextBatch(const Cancellation& stopping);
  // Returns false if the mirror is needed. Otherwise the next waiter cancels `woken`.
  bool FallAsleep(Cancellation& woken);
  void AddWaiter() const;
  void RemoveWaiter() const;
  void Linger() const;
  absl::Status Relist();
  // Returns the last readable value of `key`, encoded, or nullopt if the view has no row for the
  // key.
  std::optional<std::string> LastGoodValue(const std::string& key) const;
  void Save(const sqlite::Database::Changes& changes);
  absl::Status ApplyChanges(std::vector<StoreEntry> changes);
  ChangedKeys TakeChanges(uint64_t& change_index) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void SetConnected(bool connected);
  void SetFormatError(const absl::Status& status);
  // Calls the subscribers that `changes` concern, or all subscribers if `changes` is null.
  void Notify(const std::vector<StoreEntry>* changes);

  sqlite::Database& database_;
  Store& store_;
  const Codec codec_;
  const std::string epoch_id_;

  // Follow sets these two fields, which then stay as they are.
  std::string machine_id_;
  SleepTimes times_;

  // Only the follower thread uses these fields.
  absl::Time relist_at_ = absl::InfinitePast();
  absl::Time refresh_at_ = absl::InfiniteFuture();
  // The revision that the mirror must reach before it sleeps again, or zero.
  int64_t refresh_revision_ = 0;
  // Whether the latest watch was established, and how many in a row were not.
  bool watched_ = false;
  int failed_watches_ = 0;
  bool disk_copy_in_sync_ = true;

  mutable absl::Mutex mutex_;
  ClusterView view_ ABSL_GUARDED_BY(mutex_);
  // The number of changes so far, where a relist counts as one, and the most recently changed keys.
  uint64_t change_count_ ABSL_GUARDED_BY(mutex_) = 1;
  std::deque<std::string> changed_keys_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  // The values that CommitOnce has sent and that the mirror has not yet received from the store.
  // The encryption's nonce makes each value unique.
  mutable std::set<std::string> pending_values_ ABSL_GUARDED_BY(mutex_);

  mutable absl::Mutex sleep_mutex_;
  mutable int waiters_ ABSL_GUARDED_BY(sleep_mutex_) = 0;
  mutable absl::Time awake_until_ ABSL_GUARDED_BY(sleep_mutex_);
  // Ends the sleep. Null while the mirror is awake.
  Cancellation* alarm_ ABSL_GUARDED_BY(sleep_mutex_) = nullptr;
  // Whether the mirror has slept since WakeLock::CatchUp last succeeded.
  mutable bool has_slept_ ABSL_GUARDED_BY(sleep_mutex_) = false;

  absl::Mutex subscriptions_mutex_;
  std::list<Subscription*> subscriptions_ ABSL_GUARDED_BY(subscriptions_mutex_);

  std::optional<Worker> follower_;
};

}  // namespace uc::store

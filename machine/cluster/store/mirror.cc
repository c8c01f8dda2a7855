// How a Mirror is read, written and saved. mirror_watch.cc has how it follows the store.
#include "machine/cluster/store/mirror.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/jitter.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/store/capacity.h"
#include "machine/cluster/store/topics.h"

namespace uc::store {
namespace {

// On disk, the store's keys get a prefix, so that none collides with kRevisionKey.
constexpr absl::string_view kEntryPrefix = "entry/";
constexpr char kRevisionKey[] = "revision";

// A watch can lose events silently, so the mirror lists the whole store this often even if the
// watch looks healthy. In a large cluster it does so less often, to keep the store's load the same.
constexpr absl::Duration kRelistInterval = absl::Minutes(10);
constexpr absl::Duration kRelistIntervalPerMachine = absl::Seconds(12);
constexpr absl::Duration kCatchUpTimeout = absl::Seconds(8);
constexpr int kMaxUpdateAttempts = 30;
constexpr size_t kChangedKeysKept = 4096;

sqlite::Database::Changes ToChanges(std::vector<StoreEntry> entries, int64_t revision) {
  sqlite::Database::Changes changes = {{kRevisionKey, absl::StrCat(revision)}};
  for (StoreEntry& entry : entries) {
    changes[absl::StrCat(kEntryPrefix, entry.key)] = std::move(entry.value);
  }
  return changes;
}

absl::StatusOr<v1::StoreCopy> ReadCopy(const sqlite::Database& database) {
  UC_ASSIGN_OR_RETURN(auto rows, database.List(""));
  v1::StoreCopy copy;
  for (auto& [key, value] : rows) {
    if (absl::StartsWith(key, kEntryPrefix)) {
      (*copy.mutable_entries())[key.substr(kEntryPrefix.size())] = std::move(value);
    } else if (int64_t revision = 0; key == kRevisionKey && absl::SimpleAtoi(value, &revision)) {
      copy.set_revision(revision);
    }
  }
  return copy;
}

bool IsTopic(const StoreEntry& entry) { return entry.key.starts_with(kTopicPrefix); }

// Fails if a change is in a newer format. Such a value must not reach the copy on disk, where it
// would keep the daemon from starting.
absl::Status RefuseNewerFormats(const std::vector<StoreEntry>& changes, const Codec& codec) {
  for (const StoreEntry& change : changes) {
    if (change.value && static_cast<unsigned char>((*change.value)[0]) > Codec::kFormat)
      UC_RETURN_IF_ERROR(ClusterView().Apply(change, codec));
  }
  return absl::OkStatus();
}

// Adds guards that fail forever once the transaction has taken effect. An absent key can become
// absent again, so a guard on an absent key also requires that no key has been deleted since.
void GuardOwnWrites(const ClusterView& view, const Codec& codec, Transaction& transaction) {
  bool any_absent = false;
  const auto guard = [&](const std::string& key) {
    const int64_t revision = view.ModRevision(key);
    transaction.guards.push_back({key, Transaction::Guard::kChangedAt, revision});
    any_absent = any_absent || revision == 0;
  };
  for (const Transaction::Put& put : transaction.puts) guard(put.key);
  for (const Transaction::Delete& deletion : transaction.deletes) guard(deletion.key);
  if (any_absent) guard(keys::kRemoval);
  if (!transaction.deletes.empty())
    transaction.puts.push_back(codec.Put(keys::kRemoval, v1::LeaseHolder()));
}

// Returns a random pause of up to half a second, which spreads out the writers that lost a
// conflict.
absl::Duration PauseAfterConflict(int attempt) {
  std::random_device random;
  return absl::Milliseconds(random() % (1U << std::min(attempt, 9)));
}

}  // namespace

Mirror::Subscription::Subscription(Mirror& mirror, std::vector<std::string> prefixes,
                                   std::function<void()> on_change)
    : mirror_(mirror), prefixes_(std::move(prefixes)), on_change_(std::move(on_change)) {
  const absl::MutexLock lock(&mirror_.subscriptions_mutex_);
  mirror_.subscriptions_.push_back(this);
  // The store may have changed between the subscriber's last read and now.
  on_change_();
}

Mirror::Subscription::~Subscription() {
  const absl::MutexLock lock(&mirror_.subscriptions_mutex_);
  mirror_.subscriptions_.remove(this);
}

absl::Status Mirror::Seed(sqlite::Database& database, const v1::StoreCopy& copy) {
  std::vector<StoreEntry> entries;
  for (const auto& [key, value] : copy.entries()) entries.push_back({key, value});
  return database.Replace(ToChanges(std::move(entries), copy.revision()));
}

absl::StatusOr<v1::StoreCopy> Mirror::Export() const { return ReadCopy(database_); }

absl::StatusOr<int64_t> Mirror::SavedRevision() const {
  UC_ASSIGN_OR_RETURN(auto rows, database_.List(kRevisionKey));
  int64_t revision = 0;
  return absl::SimpleAtoi(rows[kRevisionKey], &revision) ? revision : 0;
}

absl::StatusOr<std::unique_ptr<Mirror>> Mirror::Open(sqlite::Database& database, Store& store,
                                                     Codec codec, std::string epoch_id) {
  UC_ASSIGN_OR_RETURN(const v1::StoreCopy copy, ReadCopy(database));
  UC_ASSIGN_OR_RETURN(ClusterView view, DecodeCopy(copy, codec));
  // Revisions of different epochs do not compare.
  if (view.settings.Get("").epoch().id() != epoch_id) view.revision = 0;
  std::unique_ptr<Mirror> mirror(
      new Mirror(database, store, std::move(codec), std::move(epoch_id)));
  const absl::MutexLock lock(&mirror->mutex_);
  mirror->view_ = std::move(view);
  return mirror;
}

void Mirror::Close() {
  const absl::MutexLock lock(&mutex_);
  closed_ = true;
}

absl::Status Mirror::Await(const std::function<bool(const ClusterView&)>& condition,
                           absl::Duration timeout) const {
  const bool waits = !Read(condition);
  if (waits) AddWaiter();
  const absl::Cleanup stop_waiting = [&] {
    if (waits) RemoveWaiter();
  };
  const auto done = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return closed_ || !waits || condition(view_);
  };
  const absl::ReaderMutexLock lock(&mutex_);
  if (!mutex_.AwaitWithTimeout(absl::Condition(&done), timeout)) {
    return absl::DeadlineExceededError("this machine is behind the rest of the cluster");
  }
  return closed_ ? absl::UnavailableError("the daemon is restarting") : absl::OkStatus();
}

absl::Status Mirror::AwaitRevision(int64_t revision) const {
  const auto caught_up = [&](const ClusterView& view) {
    return view.has_synced && view.revision >= revision;
  };
  const absl::Status status =
      Await([&](const ClusterView& view) { return caught_up(view) || !view.format_error.empty(); },
            kCatchUpTimeout);
  if (!status.ok()) return absl::UnavailableError(status.message());
  return Read([&](const ClusterView& view) {
    return caught_up(view) ? absl::OkStatus() : absl::FailedPreconditionError(view.format_error);
  });
}

absl::Status Mirror::Sync() const {
  UC_ASSIGN_OR_RETURN(const int64_t revision, store_.Revision());
  return AwaitRevision(revision);
}

absl::Status Mirror::Commit(Transaction transaction) const {
  Read([&](const ClusterView& view) { AnnounceOnTopics(view, codec_, transaction); });
  UC_ASSIGN_OR_RETURN(const int64_t revision, store_.Commit(transaction));
  return AwaitRevision(revision);
}

absl::Status Mirror::Update(
    const std::function<absl::Status(const ClusterView&, Transaction&)>& edit) const {
  UC_RETURN_IF_ERROR(Sync());
  for (int attempt = 0; attempt < kMaxUpdateAttempts; ++attempt) {
    Transaction transaction;
    UC_RETURN_IF_ERROR(Read([&](const ClusterView& view) {
      UC_RETURN_IF_ERROR(edit(view, transaction));
      const int64_t growth = GrowthOf(view, transaction);
      GuardOwnWrites(view, codec_, transaction);
      return CheckCapacity(view, growth);
    }));
    if (transaction.puts.empty()) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(const bool committed, CommitOnce(transaction));
    if (committed) return absl::OkStatus();
    absl::SleepFor(PauseAfterConflict(attempt));
  }
  return absl::AbortedError("other changes to the cluster kept coming first; try again");
}

absl::StatusOr<bool> Mirror::CommitOnce(const Transaction& transaction) const {
  const std::string& value = transaction.puts.front().value;
  {
    const absl::MutexLock lock(&mutex_);
    pending_values_.insert(value);
  }
  const absl::Status committed = Commit(transaction);
  // A slow request is sent again, and the second copy then fails the guards because of the first.
  // So the write has succeeded if its value shows up in the mirror.
  const absl::Status status = absl::IsAborted(committed) ? Sync() : committed;
  const absl::MutexLock lock(&mutex_);
  const bool seen = pending_values_.erase(value) == 0;
  if (seen) return true;
  UC_RETURN_IF_ERROR(status);
  return committed.ok();
}

void Mirror::MarkReceived(const std::vector<StoreEntry>& entries) {
  for (const StoreEntry& entry : entries) {
    if (entry.value) pending_values_.erase(*entry.value);
  }
}

absl::Status Mirror::Relist() {
  UC_ASSIGN_OR_RETURN(Store::Listing listing, store_.List());
  std::erase_if(listing.entries, IsTopic);
  ClusterView view = {.revision = listing.revision};
  for (StoreEntry& entry : listing.entries) {
    UC_RETURN_IF_ERROR(view.Apply(entry, codec_));
    if (!view.unreadable.contains(entry.key)) continue;
    LogIfError("reading the store", absl::DataLossError(view.unreadable.at(entry.key).reason));
    std::optional<std::string> earlier = LastGoodValue(entry.key);
    if (!earlier) continue;
    const ClusterView::Unreadable damage = view.unreadable.at(entry.key);
    entry.value = std::move(earlier);
    UC_RETURN_IF_ERROR(view.Apply(entry, codec_));
    view.unreadable[entry.key] = damage;
  }
  // If the mirror followed an empty store, the machine would remove all its containers.
  if (view.settings.Get("").epoch().id() != epoch_id_) {
    return absl::UnavailableError("the store does not hold this cluster's state");
  }
  {
    const absl::MutexLock lock(&mutex_);
    MarkReceived(listing.entries);
  }
  const absl::Status saved =
      database_.Replace(ToChanges(std::move(listing.entries), listing.revision));
  LogIfError("saving the mirror", saved);
  disk_copy_in_sync_ = saved.ok();
  relist_at_ =
      absl::Now() +
      Jitter(std::max(kRelistInterval, kRelistIntervalPerMachine * view.machines.rows.size()));
  view.connected = view.has_synced = true;
  {
    const absl::MutexLock lock(&mutex_);
    std::swap(view_, view);
    ++change_count_;
    changed_keys_.clear();
  }
  Notify(nullptr);
  return absl::OkStatus();
}

absl::Status Mirror::ApplyChanges(std::vector<StoreEntry> changes) {
  if (changes.empty()) {
    SetConnected(true);
    return absl::OkStatus();
  }
  const int64_t revision = changes.back().mod_revision;
  std::erase_if(changes, IsTopic);
  UC_RETURN_IF_ERROR(RefuseNewerFormats(changes, codec_));
  Save(ToChanges(changes, revision));
  std::vector<std::string> damaged;
  {
    const absl::MutexLock lock(&mutex_);
    for (const StoreEntry& change : changes) {
      UC_RETURN_IF_ERROR(view_.Apply(change, codec_));
      if (view_.unreadable.contains(change.key)) damaged.push_back(change.key);
      ++change_count_;
      changed_keys_.push_back(change.key);
      if (changed_keys_.size() > kChangedKeysKept) changed_keys_.pop_front();
    }
    view_.revision = std::max(view_.revision, revision);
    MarkReceived(changes);
  }
  for (const std::string& key : damaged) {
    LogWarning("the value of ", absl::CHexEscape(key), " in the store cannot be read");
    if (const std::optional<std::string> earlier = LastGoodValue(key))
      Save({{absl::StrCat(kEntryPrefix, key), earlier}});
  }
  Notify(&changes);
  return absl::OkStatus();
}

std::optional<std::string> Mirror::LastGoodValue(const std::string& key) const {
  return Read([&](const ClusterView& view) -> std::optional<std::string> {
    const google::protobuf::MessageLite* row = view.FindRow(key);
    // A value from an earlier epoch is not valid in this epoch.
    if (row == nullptr || view.settings.Get("").epoch().id() != epoch_id_) return std::nullopt;
    return codec_.Encode(key, *row);
  });
}

// A full disk must not stop the mirror in memory. After one failed write nothing more is saved
// until the next relist, so the copy on disk is old but consistent.
void Mirror::Save(const sqlite::Database::Changes& changes) {
  if (!disk_copy_in_sync_) return;
  const absl::Status saved = database_.Apply(changes);
  LogIfError("saving the mirror", saved);
  disk_copy_in_sync_ = saved.ok();
}

ChangedKeys Mirror::TakeChanges(uint64_t& change_index) const {
  const uint64_t count = change_count_ - std::exchange(change_index, change_count_);
  if (count > changed_keys_.size()) return std::nullopt;
  return std::vector<absl::string_view>(changed_keys_.end() - static_cast<ptrdiff_t>(count),
                                        changed_keys_.end());
}

void Mirror::SetConnected(bool connected) {
  {
    const absl::MutexLock lock(&mutex_);
    if (std::exchange(view_.connected, connected) == connected) return;
  }
  Notify(nullptr);
}

void Mirror::SetFormatError(const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  view_.format_error = absl::StrCat(status.message(), "; run: uc machine upgrade");
}

void Mirror::Notify(const std::vector<StoreEntry>* changes) {
  const auto changed = [&](const std::string& prefix) {
    return changes == nullptr ||
           std::any_of(changes->begin(), changes->end(), [&](const StoreEntry& change) {
             return absl::StartsWith(change.key, prefix);
           });
  };
  const absl::MutexLock lock(&subscriptions_mutex_);
  for (const Subscription* subscription : subscriptions_) {
    if (std::any_of(subscription->prefixes_.begin(), subscription->prefixes_.end(), changed)) {
      subscription->on_change_();
    }
  }
}

}  // namespace uc::store

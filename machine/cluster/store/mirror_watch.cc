// How a Mirror follows the store: awake, it gets every change, and asleep, only a reason to wake.
#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/jitter.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/topics.h"

namespace uc::store {
namespace {

constexpr absl::Duration kRetryDelay = absl::Milliseconds(100);
// While the store is away, all machines together try at most about a hundred watches a second.
constexpr absl::Duration kRetryDelayPerMachine = absl::Milliseconds(10);
constexpr absl::Duration kErrorRetryDelay = absl::Seconds(5);
// How often a mirror that is kept awake checks whether it still has to be.
constexpr absl::Duration kAwakeCheckInterval = absl::Seconds(10);

// While leases come and go in bursts, all machines together fetch about a hundred batches of
// changes a second, instead of each getting every change by itself.
constexpr absl::Duration kBatchDelayPerMachine = absl::Milliseconds(10);

// A watcher ends its watch with the error by which the store would.
absl::Status EndWatch() { return absl::DeadlineExceededError("the watch has done its job"); }

absl::Status IgnoreEnd(const absl::Status& status) {
  return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
}

}  // namespace

Mirror::WakeLock::~WakeLock() {
  mirror_.Linger();
  mirror_.RemoveWaiter();
}

void Mirror::WakeLock::CatchUp() const {
  if (const absl::MutexLock lock(&mirror_.sleep_mutex_); !mirror_.has_slept_) return;
  if (!mirror_.Read([](const ClusterView& view) { return view.connected; }) || !mirror_.Sync().ok())
    return;
  const absl::MutexLock lock(&mirror_.sleep_mutex_);
  mirror_.has_slept_ = false;
}

void Mirror::Follow(std::string machine_id, SleepTimes times) {
  machine_id_ = std::move(machine_id);
  times_ = times;
  Linger();
  follower_.emplace([this](const Cancellation& stopping) { return FollowOnce(stopping); });
}

bool Mirror::asleep() const {
  const absl::MutexLock lock(&sleep_mutex_);
  return alarm_ != nullptr;
}

void Mirror::AddWaiter() const {
  const absl::MutexLock lock(&sleep_mutex_);
  ++waiters_;
  if (alarm_ != nullptr) alarm_->Cancel();
}

void Mirror::RemoveWaiter() const {
  const absl::MutexLock lock(&sleep_mutex_);
  --waiters_;
}

void Mirror::Linger() const {
  const absl::MutexLock lock(&sleep_mutex_);
  awake_until_ = absl::Now() + times_.linger;
}

bool Mirror::FallAsleep(Cancellation& woken) {
  const absl::MutexLock lock(&sleep_mutex_);
  if (waiters_ > 0 || absl::Now() < awake_until_ || refresh_revision_ != 0) return false;
  alarm_ = &woken;
  has_slept_ = true;
  return true;
}

absl::Duration Mirror::FollowOnce(const Cancellation& stopping) {
  absl::Status status = absl::Now() >= relist_at_ ? Relist() : absl::OkStatus();
  watched_ = false;
  if (status.ok()) {
    const std::vector<std::string> prefixes = Read([this](const ClusterView& view) {
      if (view.revision >= refresh_revision_) refresh_revision_ = 0;
      return WatchedPrefixes(view, machine_id_);
    });
    if (Cancellation woken; !prefixes.empty() && FallAsleep(woken)) {
      const Cancellation::Hook on_stop(stopping, [&] { woken.Cancel(); });
      status = WatchWhileAsleep(prefixes, woken);
      const absl::MutexLock lock(&sleep_mutex_);
      alarm_ = nullptr;
    } else {
      status = WatchWhileAwake(prefixes, stopping);
    }
  }
  failed_watches_ = watched_ ? 0 : failed_watches_ + 1;
  if (status.ok() || stopping.cancelled()) return absl::ZeroDuration();
  if (!absl::IsUnavailable(status)) relist_at_ = absl::InfinitePast();
  if (absl::IsOutOfRange(status)) return absl::ZeroDuration();
  // A watch breaks whenever calls move to another etcd member, which one slow answer can cause. The
  // store counts as lost only if the next watch cannot be established.
  if (watched_ && absl::IsUnavailable(status)) return Jitter(kRetryDelay);
  LogIfError("following the store", status);
  if (absl::IsFailedPrecondition(status)) SetFormatError(status);
  SetConnected(false);
  if (!absl::IsUnavailable(status)) return kErrorRetryDelay;
  const size_t machines = Read([](const ClusterView& view) { return view.machines.rows.size(); });
  return Jitter(std::clamp(kRetryDelayPerMachine * machines, kRetryDelay,
                           kRetryDelay * std::max(failed_watches_, 1)));
}

absl::Status Mirror::WatchWhileAsleep(const std::vector<std::string>& prefixes,
                                      const Cancellation& woken) {
  const auto on_changes = [&](const std::vector<StoreEntry>& changes) {
    watched_ = true;
    SetConnected(true);
    if (changes.empty()) return absl::OkStatus();
    refresh_revision_ = changes.back().mod_revision;
    return EndWatch();
  };
  // A watch that breaks does not put the refresh off.
  if (refresh_at_ == absl::InfiniteFuture()) refresh_at_ = absl::Now() + Jitter(times_.refresh);
  const absl::Duration duration = std::max(refresh_at_ - absl::Now(), times_.linger / 5);
  const absl::Status status =
      store_.Watch(Read([](const ClusterView& view) { return view.revision; }), prefixes, duration,
                   on_changes, woken);
  if (woken.cancelled()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(IgnoreEnd(status));
  if (refresh_revision_ != 0) {
    Linger();
  } else {
    UC_ASSIGN_OR_RETURN(refresh_revision_, store_.Revision());
  }
  refresh_at_ = absl::InfiniteFuture();
  return absl::OkStatus();
}

absl::Status Mirror::WatchWhileAwake(const std::vector<std::string>& prefixes,
                                     const Cancellation& stopping) {
  const int64_t revision = Read([](const ClusterView& view) { return view.revision; });
  const bool votes = Read(
      [this](const ClusterView& view) { return machine_id_.empty() || view.IsVoter(machine_id_); });
  absl::Duration duration = votes ? relist_at_ - absl::Now() : kAwakeCheckInterval;
  if (const absl::MutexLock lock(&sleep_mutex_); !prefixes.empty() && refresh_revision_ == 0) {
    duration = waiters_ > 0 ? times_.linger : awake_until_ - absl::Now();
  }
  bool in_burst = false;
  const auto on_changes = [&](const std::vector<StoreEntry>& changes) {
    watched_ = true;
    UC_RETURN_IF_ERROR(ApplyChanges(changes));
    bool duties_changed = false;
    bool leases_changed = false;
    for (const StoreEntry& change : changes) {
      if (IsUnder(change.key, prefixes)) Linger();
      duties_changed = duties_changed || change.key == keys::kEtcdMembers.c_str();
      leases_changed = leases_changed || absl::StartsWith(change.key, keys::kLive);
    }
    const bool refreshed = refresh_revision_ != 0 && !changes.empty() &&
                           changes.back().mod_revision >= refresh_revision_;
    if (refreshed) refresh_revision_ = 0;
    in_burst = leases_changed && !votes && Read(HasLostManyLeases);
    const absl::MutexLock lock(&sleep_mutex_);
    in_burst = in_burst && waiters_ == 0;
    return duties_changed || in_burst || (refreshed && absl::Now() >= awake_until_)
               ? EndWatch()
               : absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(IgnoreEnd(
      store_.Watch(revision, {}, std::max(duration, times_.linger / 5), on_changes, stopping)));
  if (in_burst) AwaitNextBatch(stopping);
  return absl::OkStatus();
}

void Mirror::AwaitNextBatch(const Cancellation& stopping) {
  Cancellation woken;
  const Cancellation::Hook on_stop(stopping, [&] { woken.Cancel(); });
  {
    const absl::MutexLock lock(&sleep_mutex_);
    if (waiters_ > 0) return;
    alarm_ = &woken;
    has_slept_ = true;
  }
  const size_t machines = Read([](const ClusterView& view) { return view.machines.rows.size(); });
  woken.Sleep(Jitter(kBatchDelayPerMachine * machines));
  const absl::MutexLock lock(&sleep_mutex_);
  alarm_ = nullptr;
}

}  // namespace uc::store

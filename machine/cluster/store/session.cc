#include "machine/cluster/store/session.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/jitter.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/store/topics.h"

namespace uc::store {
namespace {

constexpr absl::Duration kLeaseLifetime = absl::Seconds(5);
constexpr absl::Duration kRenewInterval = absl::Milliseconds(1500);
constexpr absl::Duration kLeaseRetryDelay = absl::Milliseconds(200);
constexpr absl::Duration kLongestTurn = absl::Milliseconds(50);
constexpr absl::Duration kAllTurns = absl::Seconds(20);

v1::LeaseHolder MakeLeaseHolder(const std::string& machine_id, int64_t lease,
                                const std::string& token) {
  v1::LeaseHolder holder;
  holder.set_machine_id(machine_id);
  holder.set_lease(lease);
  holder.set_token(token);
  holder.set_format(Codec::kFormat);
  return holder;
}

// When many machines need a new lease, they take turns, voters first. Otherwise the load of
// announcing all leases at once would make some expire again.
absl::Duration TimeUntilTurn(const ClusterView& view, const std::string& machine_id) {
  if (!HasLostManyLeases(view) || view.IsVoter(machine_id) || view.IsLive(machine_id))
    return absl::ZeroDuration();
  const auto& machines = view.machines.rows;
  return std::min(kLongestTurn, kAllTurns / machines.size()) *
         std::count_if(machines.begin(), machines.lower_bound(machine_id),
                       [&](const auto& row) { return !view.IsLive(row.first); });
}

absl::Status CheckIsMember(const ClusterView& view, const std::string& machine_id) {
  if (view.machines.rows.contains(machine_id)) return absl::OkStatus();
  return absl::FailedPreconditionError("this machine has been removed from the cluster");
}

}  // namespace

Session::Session(Mirror& mirror, std::string machine_id)
    : mirror_(mirror),
      machine_id_(std::move(machine_id)),
      token_(RandomId()),
      keep_alive_worker_([this](const Cancellation& stopping) {
        const absl::Status status = KeepAlive(stopping);
        LogIfError("keeping this machine's lease", status);
        return status.ok() ? kRenewInterval : Jitter(kLeaseRetryDelay);
      }),
      renew_worker_(std::in_place, [this](const Cancellation&) { return Renew(); }) {}

absl::StatusOr<std::unique_ptr<Session::Lock>> Session::TryLock(const std::string& name) {
  v1::LeaseHolder holder;
  {
    const auto has_lease = [this]()
                               ABSL_NO_THREAD_SAFETY_ANALYSIS { return announced_lease_ != 0; };
    const absl::MutexLock lock(&mutex_);
    if (!mutex_.AwaitWithTimeout(absl::Condition(&has_lease), kLeaseLifetime)) {
      return absl::UnavailableError("this machine is not in touch with the store");
    }
    holder = MakeLeaseHolder(machine_id_, announced_lease_, RandomId());
    lock_tokens_.insert(holder.token());
  }
  const Key key = keys::kLocks + name;
  absl::Status status =
      mirror_.Commit({.guards = {{key, Transaction::Guard::kCreatedAt, 0}},
                      .puts = {mirror_.codec().Put(key, holder, holder.lease())}});
  // After a lost reply, the guard fails because of our own lock. Only the token shows who the
  // holder is.
  if (absl::IsAborted(status)) status = mirror_.Sync();
  const int64_t revision = mirror_.Read([&](const ClusterView& view) {
    return view.locks.Get(name).token() == holder.token() ? view.locks.rows.at(name).create_revision
                                                          : 0;
  });
  if (status.ok() && revision != 0) {
    return std::make_unique<Lock>(
        *this, holder.token(), Transaction::Guard{key, Transaction::Guard::kCreatedAt, revision});
  }
  Release(holder.token());
  return status.ok() ? absl::AlreadyExistsError("the lock is held")
                     : absl::UnavailableError(status.message());
}

absl::Status Session::KeepAlive(const Cancellation& stopping) {
  int64_t lease = 0;
  bool announced = false;
  {
    const absl::MutexLock lock(&mutex_);
    lease = granted_lease_;
    announced = announced_lease_ != 0;
  }
  // A store that is lost gets no calls from here until the mirror has found it again.
  UC_RETURN_IF_ERROR(
      mirror_.Await([](const ClusterView& view) { return view.connected; }, kRenewInterval));
  if (lease == 0) {
    UC_ASSIGN_OR_RETURN(lease, Grant(stopping));
  }
  const auto is_listed = [&](const ClusterView& view) {
    return view.live.Get(machine_id_).lease() == lease &&
           !view.unreadable.contains(keys::kLive + machine_id_);
  };
  if (!announced || !mirror_.Read(is_listed)) UC_RETURN_IF_ERROR(Announce(lease));
  return DeleteStaleLocks(lease);
}

absl::StatusOr<int64_t> Session::Grant(const Cancellation& stopping) {
  UC_RETURN_IF_ERROR(mirror_.Sync());
  if (!stopping.Sleep(
          mirror_.Read([&](const ClusterView& view) { return TimeUntilTurn(view, machine_id_); })))
    return absl::CancelledError("the daemon is stopping");
  UC_RETURN_IF_ERROR(
      mirror_.Read([&](const ClusterView& view) { return CheckIsMember(view, machine_id_); }));
  UC_ASSIGN_OR_RETURN(const int64_t lease, mirror_.store().GrantLease(kLeaseLifetime));
  const absl::MutexLock lock(&mutex_);
  return granted_lease_ = lease;
}

absl::Status Session::Announce(int64_t lease) {
  int64_t previous = 0;
  const absl::Status written = mirror_.Update([&](const ClusterView& view, Transaction& write) {
    if (const int64_t listed = view.live.Get(machine_id_).lease(); listed != lease)
      previous = listed;
    write.puts = {mirror_.codec().Put(keys::kLive + machine_id_,
                                      MakeLeaseHolder(machine_id_, lease, token_), lease)};
    return CheckIsMember(view, machine_id_);
  });
  if (absl::IsNotFound(written)) ForgetLease(lease);
  UC_RETURN_IF_ERROR(written);
  // Revoking the previous lease frees the previous daemon process's locks now. If the call fails,
  // those locks expire with their lease.
  if (previous != 0) mirror_.store().RevokeLease(previous).IgnoreError();
  const absl::MutexLock lock(&mutex_);
  if (granted_lease_ == lease) announced_lease_ = lease;
  return absl::OkStatus();
}

absl::Duration Session::Renew() {
  int64_t lease = 0;
  {
    const absl::MutexLock lock(&mutex_);
    lease = granted_lease_;
  }
  if (lease == 0) return kLeaseRetryDelay;
  const absl::Time sent = absl::Now();
  const absl::Status status = mirror_.store().RenewLease(lease);
  LogIfError("keeping this machine's lease", status);
  if (absl::IsNotFound(status)) {
    ForgetLease(lease);
    keep_alive_worker_.Wake();
  }
  // The lease's lifetime runs from when the store received the request, however late the answer
  // was.
  return status.ok() ? sent + kRenewInterval - absl::Now() : kLeaseRetryDelay;
}

void Session::ForgetLease(int64_t lease) {
  const absl::MutexLock lock(&mutex_);
  if (granted_lease_ == lease) granted_lease_ = announced_lease_ = 0;
}

void Session::Release(const std::string& token) {
  {
    const absl::MutexLock lock(&mutex_);
    lock_tokens_.erase(token);
  }
  keep_alive_worker_.Wake();
}

absl::Status Session::DeleteStaleLocks(int64_t lease) {
  // The mirror is read before `lock_tokens_`, because a token is added there before its lock is
  // written.
  std::map<std::string, Transaction::Guard> by_token;
  mirror_.Read([&](const ClusterView& view) {
    for (const auto& [name, row] : view.locks.rows) {
      if (row.value.lease() != lease) continue;
      by_token[row.value.token()] = {keys::kLocks + name, Transaction::Guard::kCreatedAt,
                                     row.create_revision};
    }
  });
  {
    const absl::MutexLock lock(&mutex_);
    for (const std::string& token : lock_tokens_) by_token.erase(token);
  }
  for (const auto& [token, guard] : by_token) {
    absl::Status status = mirror_.Commit({.guards = {guard}, .deletes = {{guard.key}}});
    if (!status.ok() && !absl::IsAborted(status)) return status;
  }
  return absl::OkStatus();
}

}  // namespace uc::store

#include "machine/store/session.h"

#include <map>
#include <utility>

#include "base/crypto.h"
#include "base/log.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr absl::Duration kLeaseLifetime = absl::Seconds(5);
constexpr absl::Duration kRenewInterval = absl::Milliseconds(1500);
constexpr absl::Duration kLeaseRetryDelay = absl::Milliseconds(200);

v1::LeaseHolder Holder(const std::string& machine_id, int64_t lease) {
  v1::LeaseHolder holder;
  holder.set_machine_id(machine_id);
  holder.set_lease(lease);
  holder.set_token(RandomId());
  holder.set_format(Codec::kFormat);
  return holder;
}

}  // namespace

Session::Session(Mirror& mirror, std::string machine_id)
    : mirror_(mirror), machine_id_(std::move(machine_id)), keeper_([this](const Cancellation&) {
        const absl::Status status = KeepAlive();
        LogIfError("keeping this machine's lease", status);
        return status.ok() ? kRenewInterval : kLeaseRetryDelay;
      }) {}

absl::StatusOr<std::unique_ptr<Session::Lock>> Session::TryLock(const std::string& name) {
  v1::LeaseHolder holder;
  {
    const auto opened = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return lease_ != 0; };
    const absl::MutexLock lock(&mutex_);
    if (!mutex_.AwaitWithTimeout(absl::Condition(&opened), kLeaseLifetime)) {
      return absl::UnavailableError("this machine is not in touch with the store");
    }
    holder = Holder(machine_id_, lease_);
    wanted_.insert(holder.token());
  }
  const std::string key = keys::kLocks + name;
  absl::Status status =
      mirror_.Commit({.guards = {{key, Transaction::Guard::kCreatedAt, 0}},
                      .puts = {mirror_.codec().Put(key, holder, holder.lease())}});
  // After a lost reply the guard fails on our own lock, so only the token tells who holds it.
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

absl::Status Session::KeepAlive() {
  int64_t lease = 0;
  {
    const absl::MutexLock lock(&mutex_);
    lease = lease_;
  }
  if (lease == 0) return Open();
  absl::Status status = mirror_.store().RenewLease(lease);
  if (absl::IsNotFound(status)) {
    const absl::MutexLock lock(&mutex_);
    lease_ = 0;
  }
  return status.ok() ? DeleteUnwanted(lease) : status;
}

absl::Status Session::Open() {
  UC_RETURN_IF_ERROR(mirror_.Sync());
  const auto [member, previous] = mirror_.Read([&](const ClusterView& view) {
    return std::pair(view.machines.rows.contains(machine_id_), view.live.Get(machine_id_).lease());
  });
  if (!member)
    return absl::FailedPreconditionError("this machine has been removed from the cluster");
  Store& store = mirror_.store();
  UC_ASSIGN_OR_RETURN(const int64_t lease, store.GrantLease(kLeaseLifetime));
  UC_RETURN_IF_ERROR(mirror_.Update([&](const ClusterView&, Transaction& write) {
    write.puts = {
        mirror_.codec().Put(keys::kLive + machine_id_, Holder(machine_id_, lease), lease)};
    return absl::OkStatus();
  }));
  // Frees the locks of this daemon's last life now. If that fails, they expire.
  if (previous != 0) store.RevokeLease(previous).IgnoreError();
  const absl::MutexLock lock(&mutex_);
  lease_ = lease;
  return absl::OkStatus();
}

void Session::Release(const std::string& token) {
  {
    const absl::MutexLock lock(&mutex_);
    wanted_.erase(token);
  }
  keeper_.Wake();
}

absl::Status Session::DeleteUnwanted(int64_t lease) {
  // The mirror comes first, since a token is wanted before its lock is there.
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
    for (const std::string& token : wanted_) by_token.erase(token);
  }
  for (const auto& [token, guard] : by_token) {
    absl::Status status =
        mirror_.store().Commit({.guards = {guard}, .deletes = {{guard.key}}}).status();
    if (!status.ok() && !absl::IsAborted(status)) return status;
  }
  return absl::OkStatus();
}

}  // namespace uc

#include "machine/operations/storage/data_locks.h"

#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "machine/containers/volumes/volume_manager.h"

namespace uc::storage {
namespace {

constexpr char kBusyPayload[] = "uc/busy";
// This timeout is longer than the lease of a daemon that has died with a lock.
constexpr absl::Duration kLockTimeout = absl::Seconds(20);

absl::Status BusyError(const std::string& holder) {
  absl::Status status = absl::FailedPreconditionError(holder + "; try again when that has ended");
  status.SetPayload(kBusyPayload, absl::Cord());
  return status;
}

}  // namespace

absl::Status DataLocks::LockVolumes() {
  return Lock(volumes::kMoveLock, "another volume is being moved or restored");
}

absl::Status DataLocks::LockProject(const std::string& project) {
  return Lock(project, "the project " + project + " has a rollout under way");
}

absl::Status DataLocks::Lock(const std::string& name, const std::string& holder) {
  const auto is_free = [&](const store::ClusterView& view) {
    return view.OpenRollout(name) == nullptr;
  };
  const auto unlocked = [&](const store::ClusterView& view) {
    return !view.locks.rows.contains(name) && is_free(view);
  };
  for (const absl::Time deadline = absl::Now() + kLockTimeout; !locks_.contains(name);) {
    const absl::Status waited = mirror_.Await(unlocked, deadline - absl::Now());
    if (absl::IsDeadlineExceeded(waited)) return BusyError(holder);
    UC_RETURN_IF_ERROR(waited);
    auto lock = session_.TryLock(name);
    if (!absl::IsAlreadyExists(lock.status())) UC_RETURN_IF_ERROR(lock.status());
    if (lock.ok() && mirror_.Read(is_free)) locks_[name] = *std::move(lock);
  }
  return absl::OkStatus();
}

std::map<std::string, int64_t> DataLocks::Revisions() const {
  std::map<std::string, int64_t> revisions;
  for (const auto& [name, lock] : locks_) revisions[name] = lock->guard().revision;
  return revisions;
}

std::vector<store::Transaction::Guard> DataLocks::Guards() const {
  std::vector<store::Transaction::Guard> guards;
  guards.reserve(locks_.size());
  for (const auto& [name, lock] : locks_) guards.push_back(lock->guard());
  return guards;
}

bool IsBusy(const absl::Status& status) { return status.GetPayload(kBusyPayload).has_value(); }

}  // namespace uc::storage

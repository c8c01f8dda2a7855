// The part of ReplicaHost that concerns several of a machine's containers at once: the owners of
// joiners, and the names that containers pass on to each other.
#include <algorithm>

#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/replica_host.h"
#include "resolver/joins.h"

namespace uc::replicas {
namespace {

// How soon a name is tried again that another container has.
constexpr absl::Duration kTakenNameRetryDelay = absl::Seconds(3);

std::vector<v1::LocalReplica> RecordsOfProject(
    const std::map<std::string, std::shared_ptr<Controller>>& controllers,
    const std::string& project) {
  std::vector<v1::LocalReplica> records;
  for (const auto& [name, controller] : controllers) {
    if (controller->project() == project && !controller->removed())
      records.push_back(controller->record());
  }
  return records;
}

}  // namespace

absl::Status ReplicaHost::AwaitOwners(const std::string& name, const v1::MachineCommand& command,
                                      const Cancellation& cancellation) const {
  const absl::Time deadline = absl::Now() + kOwnerTimeout;
  const auto is_unknown = [&](const v1::Join& join) {
    return SharesNamespace(join) && Find(join.replica()) == nullptr;
  };
  const auto must_wait = [&] {
    const v1::Replica replica =
        mirror_.Read([&](const store::ClusterView& view) { return view.replicas.Get(name); });
    return IsWanted(replica, options_.machine_id, command) && Find(name) == nullptr &&
           std::ranges::any_of(replica.joins(), is_unknown);
  };
  while (must_wait() && absl::Now() < deadline) {
    if (!cancellation.Sleep(absl::Milliseconds(20)))
      return absl::UnavailableError("the daemon is restarting");
  }
  return absl::OkStatus();
}

absl::Status ReplicaHost::BindToOwners(v1::LocalReplica& record) const {
  if (record.replica().joins().empty()) return absl::OkStatus();
  const std::vector<v1::LocalReplica> records =
      RecordsOfProject(controllers_, record.replica().project());
  for (v1::Join& join : *record.mutable_replica()->mutable_joins()) {
    if (!SharesNamespace(join)) continue;
    const v1::LocalReplica* owner = FindOwner(join, record.replica(), records);
    if (owner == nullptr) return absl::FailedPreconditionError(DescribeAbsence(join));
    join.set_replica(owner->replica().name());
    if (join.network()) record.set_address(owner->address());
  }
  return absl::OkStatus();
}

absl::StatusOr<Owners> ReplicaHost::ObserveOwners(const v1::Replica& joiner) const {
  Owners owners;
  if (joiner.joins().empty()) return owners;
  std::vector<v1::LocalReplica> records;
  {
    const absl::MutexLock lock(&mutex_);
    records = RecordsOfProject(controllers_, joiner.project());
  }
  for (const v1::Join& join : joiner.joins()) {
    Owner& owner = owners.emplace_back(Owner{join});
    const v1::LocalReplica* record = FindOwner(join, joiner, records);
    if (record == nullptr) continue;
    owner.expected = IsExpectedToRun(*record);
    absl::StatusOr<docker::ContainerInfo> found =
        engine_.InspectContainer(record->replica().name());
    if (absl::IsNotFound(found.status())) continue;
    UC_ASSIGN_OR_RETURN(owner.container, std::move(found));
  }
  return owners;
}

void ReplicaHost::WakeWithJoiners(const std::string& name) {
  for (const std::shared_ptr<Controller>& controller : Controllers()) {
    if (controller->name() == name ||
        std::ranges::count(controller->joins(), name, &v1::Join::replica) > 0)
      Wake(controller);
  }
}

absl::Duration ReplicaHost::AssignContainerNames() {
  const absl::StatusOr<bool> all_free = names_.Assign([this] {
    const std::vector<std::shared_ptr<Controller>> controllers = Controllers();
    std::vector<v1::Replica> replicas;
    mirror_.Read([&](const store::ClusterView& view) {
      for (const std::shared_ptr<Controller>& controller : controllers) {
        const v1::Replica& stored = view.replicas.Get(controller->name());
        if (!stored.container_name().empty()) replicas.push_back(stored);
      }
    });
    return replicas;
  });
  if (!IsTransient(all_free.status())) LogIfError("naming containers", all_free.status());
  return all_free.value_or(false) ? absl::Minutes(1) : kTakenNameRetryDelay;
}

}  // namespace uc::replicas

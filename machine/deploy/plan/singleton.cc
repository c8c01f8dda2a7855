#include "machine/deploy/plan/singleton.h"

#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "machine/deploy/plan/relocation.h"

namespace uc::plan {

bool MustRunAlone(const DesiredState& desired, const DesiredService& service) {
  if (service.spec == nullptr || service.spec->replicas() != 1) return false;
  const v1::RolloutConfig::Order order = desired.RolloutConfigOf(service).order();
  return order == v1::RolloutConfig::ORDER_UNSPECIFIED
             ? StopsFirst(*service.spec)
             : order == v1::RolloutConfig::ORDER_STOP_FIRST;
}

absl::Status CheckNoSecondInstance(const DesiredState& desired, const ServicePlan& service,
                                   const ClusterState& observed) {
  if (!service.StartsContainers() || !MustRunAlone(desired, *service.desired))
    return absl::OkStatus();
  const std::string& name = service.desired->name;
  std::set<std::string> machine_ids;
  if (const auto seen = observed.last_seen_on.find(name); seen != observed.last_seen_on.end())
    machine_ids = seen->second;
  for (const ObservedReplica& old : ReplicasOf(observed, name)) {
    if (!IsRetired(old.replica) && old.replica.role() == v1::Replica::ROLE_SERVER)
      machine_ids.insert(old.replica.machine_id());
  }
  // A machine on which the plan starts the service stops the old container itself, so it is no
  // risk.
  for (const ReplicaOp& op : service.ops) {
    if (op.Starts()) machine_ids.erase(op.machine->id);
  }
  for (const ObservedMachine& machine : observed.machines) {
    if (machine.available() || machine.evicted || !machine_ids.contains(machine.id)) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        name, " must not run twice, and may still be running on ", machine.name,
        ", which is unavailable; bring that machine back, or, if it is off for good: uc machine "
        "rm ",
        machine.name, "\nIf two may run at once, write `order: start-first` in its update_config"));
  }
  return absl::OkStatus();
}

}  // namespace uc::plan

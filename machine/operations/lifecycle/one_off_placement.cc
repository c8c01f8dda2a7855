#include "machine/operations/lifecycle/one_off_placement.h"

#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/service_placer.h"
#include "resolver/joins.h"
#include "resolver/quote.h"

namespace uc::lifecycle {

absl::StatusOr<std::pair<const v1::ServiceSpec*, uint64_t>> FindDeployed(
    const store::ClusterView& view, const std::string& project, const std::string& service) {
  const auto& services = view.projects.Get(project).services();
  const auto found = services.find(service);
  if (found == services.end()) {
    return absl::NotFoundError(absl::StrCat("the project ", QuoteInput(project),
                                            " has no committed service ", QuoteInput(service)));
  }
  return std::pair(&view.specs.Get(store::keys::SpecId(project, found->second, service)),
                   found->second);
}

absl::StatusOr<v1::OneOffPlace> PlaceOneOff(const store::ClusterView& view,
                                            const rollout::ClusterSnapshot& snapshot,
                                            const v1::ServiceName& name) {
  UC_ASSIGN_OR_RETURN(const auto deployed, FindDeployed(view, name.project(), name.service()));
  const plan::ClusterState state = rollout::Observe(view, snapshot, name.project());
  plan::DesiredState desired = {.project = name.project()};
  const plan::DesiredService& service = desired.services[name.service()] = {
      name.service(), deployed.first, deployed.first, deployed.second};
  plan::Scheduler scheduler(state, desired, state.claims);
  const plan::ObservedMachine* machine = nullptr;
  uint32_t slot = 1;
  for (const plan::ObservedReplica& one : plan::ReplicasOf(state, name.service())) {
    const plan::ObservedMachine& replica_machine = scheduler.MachineOf(one);
    if (one.replica.phase() != v1::Replica::PHASE_ROUTED || !one.committed ||
        !replica_machine.available())
      continue;
    if (machine != nullptr && std::tuple(machine->cordoned, slot) <=
                                  std::tuple(replica_machine.cordoned, one.replica.slot()))
      continue;
    machine = &replica_machine;
    slot = one.replica.slot();
  }
  if (machine == nullptr) {
    UC_ASSIGN_OR_RETURN(machine, plan::ChooseMachine(service, scheduler));
  }
  v1::OneOffPlace place;
  place.set_machine(machine->name);
  place.set_machine_id(machine->id);
  place.set_slot(slot);
  return place;
}

std::vector<v1::Join> JoinsOfOneOff(const store::ClusterView& view, const v1::ServiceSpec& spec,
                                    const v1::Replica& one_off, const std::string& machine_id) {
  for (const auto& [name, row] : view.ReplicasOf(one_off.project())) {
    const v1::Replica& replica = row.value;
    if (replica.service() == one_off.service() && replica.slot() == one_off.slot() &&
        replica.machine_id() == machine_id && replica.phase() == v1::Replica::PHASE_ROUTED &&
        rollout::IsCommitted(view, replica))
      return {replica.joins().begin(), replica.joins().end()};
  }
  return JoinsOf(spec);
}

}  // namespace uc::lifecycle

#include "machine/server/control/report.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "machine/cluster/store/capacity.h"
#include "machine/cluster/store/damage.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "machine/deploy/rollout/steering.h"
#include "machine/server/control/listings.h"
#include "resolver/traits.h"

namespace uc::control {
namespace {

// Returns the name by which `uc volume rm` knows the machine of a volume or path location. The name
// is empty unless that machine is evicted or removed.
template <typename Location>
std::string MachineNameIfLost(const store::ClusterView& view, const Location& location) {
  if (const v1::Machine* machine = view.machines.Find(location.machine_id()))
    return machine->membership() == v1::Machine::MEMBERSHIP_EVICTED ? machine->name() : "";
  return view.FindMachine(location.machine()) == nullptr ? location.machine()
                                                         : location.machine_id();
}

// Returns the service's volumes and paths that exist only on lost machines, by machine.
std::map<std::string, std::set<std::string>> LostDataOf(const store::ClusterView& view,
                                                        const std::string& project,
                                                        const v1::ServiceSpec& spec) {
  std::map<std::string, std::set<std::string>> lost;
  std::set<std::string> present;
  const auto classify = [&](const auto& location, const std::string& name) {
    const std::string machine = MachineNameIfLost(view, location);
    (machine.empty() ? present : lost[machine]).insert(name);
  };
  std::vector<std::string> prefixes = {absl::StrCat(project, ".", spec.name(), ".")};
  for (const std::string& volume : NamedVolumes(spec.container())) prefixes.push_back(volume + "/");
  for (const std::string& prefix : prefixes) {
    for (const auto& [id, row] : view.volume_locations.Under(prefix)) {
      if (prefix.ends_with('/') || row.value.anonymous()) classify(row.value, row.value.volume());
    }
  }
  for (const auto& [id, row] : view.path_locations.rows) {
    if (row.value.project() == project && row.value.service() == spec.name())
      classify(row.value, row.value.path());
  }
  std::erase_if(lost, [&](const auto& one) { return std::ranges::includes(present, one.second); });
  return lost;
}

void AddLostData(const store::ClusterView& view, v1::ClusterReport& report) {
  for (const auto& service : report.services()) {
    if (service.ready_replicas() >= service.desired_replicas()) continue;
    const v1::ServiceSpec& spec = view.specs.Get(
        store::keys::SpecId(service.project(), service.revision(), service.service()));
    for (const auto& [machine, names] : LostDataOf(view, service.project(), spec)) {
      v1::ClusterReport::LostData& lost = *report.add_lost_data();
      lost.set_project(service.project());
      lost.set_service(service.service());
      lost.set_machine(machine);
      lost.mutable_names()->Add(names.begin(), names.end());
    }
  }
}

void AddSharedFates(const store::ClusterView& view, v1::ClusterReport& report) {
  if (view.ActiveMachines().size() < 2) return;
  std::map<std::pair<std::string, std::string>, std::multiset<std::string>> machines;
  for (const auto& [name, row] : view.replicas.rows) {
    const v1::Replica& replica = row.value;
    if (replica.role() == v1::Replica::ROLE_SERVER &&
        replica.phase() == v1::Replica::PHASE_ROUTED &&
        view.OpenRollout(replica.project()) == nullptr)
      machines[{replica.project(), replica.service()}].insert(replica.machine_id());
  }
  for (const auto& [service, ids] : machines) {
    if (ids.size() < 2 || *ids.begin() != *ids.rbegin()) continue;
    v1::ClusterReport::SharedFate& fate = *report.add_shared_fates();
    fate.set_project(service.first);
    fate.set_service(service.second);
    fate.set_machine(view.MachineName(*ids.begin()));
  }
}

}  // namespace

v1::ClusterReport MakeReport(const store::ClusterView& view,
                             const std::vector<v1::MachineReply>& pings,
                             const rollout::ClusterSnapshot& snapshot) {
  v1::ClusterReport report;
  *report.mutable_machines() = ListMachines(view, pings);
  *report.mutable_services() = ListServices(view, snapshot, "").services();
  const v1::ListReplicasResponse replicas = ListReplicas(view, snapshot, "");
  for (const auto& entry : replicas.replicas()) {
    if (entry.replica().role() == v1::Replica::ROLE_SERVER &&
        entry.replica().phase() == v1::Replica::PHASE_ROUTED &&
        (entry.status().state() != v1::ReplicaStatus::STATE_RUNNING ||
         entry.status().restarts() > 0)) {
      *report.add_replicas() = entry;
    }
  }
  for (const auto& [id, row] : view.rollouts.rows) {
    const v1::RolloutRecord& rollout = row.value;
    bool open = !rollout.finished();
    if (rollout.outcome().result() == v1::Outcome::RESULT_PAUSED) {
      open = view.LastRollout(rollout.project()) == &rollout ||
             revisions::UnsettledRollouts(view, rollout.project()).contains(&rollout);
    }
    if (open) *report.add_rollouts() = rollout::DescribeRollout(view, rollout);
  }
  report.set_store_bytes(view.stored_bytes);
  report.set_store_limit_bytes(store::kStoreLimitBytes);
  for (const v1::UnreadableValue& value : store::ListUnreadable(view))
    *report.add_unreadable() = value;
  report.set_drill(view.settings.Get("").policy().drill());
  AddLostData(view, report);
  AddSharedFates(view, report);
  return report;
}

rollout::ClusterSnapshot SnapshotFromStore(const store::ClusterView& view) {
  rollout::ClusterSnapshot snapshot;
  for (const auto& [id, row] : view.statuses.rows) {
    if (view.IsLive(id.substr(0, id.find('/')))) snapshot.statuses[row.value.name()] = row.value;
  }
  return snapshot;
}

}  // namespace uc::control

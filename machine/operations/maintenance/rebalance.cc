#include "machine/operations/maintenance/rebalance.h"

#include <map>
#include <tuple>
#include <vector>

#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/scheduler.h"
#include "machine/operations/maintenance/serving_replicas.h"

namespace uc::maintenance {
namespace {

using Counts = std::map<const plan::ObservedMachine*, int>;

// Returns how much better the service is spread, by its labels and then by machine, if one replica
// moves from `from` to `to`. Zero means no difference, and a negative number means worse.
int SpreadGain(const v1::ServiceSpec& spec, Counts counts, const plan::ObservedMachine& from,
               const plan::ObservedMachine& to) {
  for (const std::string& label : spec.placement().spread()) {
    const std::string source = from.Label(label);
    const std::string target = to.Label(label);
    if (source == target) {
      std::erase_if(counts, [&](const auto& entry) { return entry.first->Label(label) != source; });
      continue;
    }
    int gain = -1;
    for (const auto& [machine, count] : counts) {
      const std::string value = machine->Label(label);
      gain += (value == source ? count : 0) - (value == target ? count : 0);
    }
    if (gain != 0) return gain;
    break;
  }
  return counts[&from] - counts[&to] - 1;
}

// Carries out one call of ProposeRebalance. It moves each replica at most once, for as long as any
// move improves the spread or the load.
class Balancer {
 public:
  Balancer(const store::ClusterView& view, const plan::ClusterState& observed,
           const std::string& project)
      : observed_(observed), scheduler_(observed, desired_, {}) {
    std::map<std::string, const plan::ObservedMachine*> by_id;
    for (const plan::ObservedMachine& machine : observed.machines) by_id[machine.id] = &machine;
    std::map<std::string, bool> settled;
    std::map<std::string, plan::Ties> ties;
    for (ServingReplica& one : ListServingReplicas(view)) {
      const std::string& owner = one.replica->project();
      const auto machine = by_id.find(one.replica->machine_id());
      if (machine == by_id.end()) continue;
      ++load_[machine->second];
      ++counts_[one.spec][machine->second];
      if (!settled.contains(owner)) settled[owner] = view.UncommittedServices(owner).empty();
      if (!ties.contains(owner))
        ties.emplace(owner, store::SpecsOf(view, owner, view.projects.Get(owner)));
      if (ties.at(owner).IsTied(one.replica->service())) continue;
      if ((project.empty() || owner == project) && settled[owner] &&
          machine->second->schedulable() && one.affinities.empty() && !one.global() &&
          !plan::StopsFirst(*one.spec) && !plan::UsesHostPorts(*one.spec)) {
        movable_.push_back({std::move(one), machine->second});
      }
    }
  }

  v1::RebalanceResponse Run() {
    Counts before = load_;
    std::map<std::string, v1::Deployment> deployments;
    // Moves that spread a service come first, as they may even out the load too.
    for (const int least_gain : {1, 0}) {
      const auto move = [&](const Movable& one) {
        const plan::ObservedMachine* target = BetterMachine(one, least_gain);
        if (target == nullptr) return false;
        const v1::Replica& replica = *one.serving.replica;
        AddToRelocation(replica, v1::Relocation::PURPOSE_REBALANCE, target->id,
                        deployments[replica.project()]);
        for (Counts* counts : {&load_, &counts_[one.serving.spec]}) {
          --(*counts)[one.machine];
          ++(*counts)[target];
        }
        scheduler_.RecordStarted(*one.serving.spec, *target);
        return true;
      };
      while (std::erase_if(movable_, move) > 0) {
      }
    }
    v1::RebalanceResponse response;
    for (auto& [project, deployment] : deployments)
      *response.add_deployments() = std::move(deployment);
    for (const plan::ObservedMachine& machine : observed_.machines) {
      v1::RebalanceResponse::Load& load = *response.add_machines();
      load.set_machine(machine.name);
      load.set_before(before[&machine]);
      load.set_after(load_[&machine]);
    }
    return response;
  }

 private:
  struct Movable {
    ServingReplica serving;
    const plan::ObservedMachine* machine;
  };

  // Returns the best machine to move the replica to, or null if no move would help.
  const plan::ObservedMachine* BetterMachine(const Movable& one, int least_gain) {
    const v1::ServiceSpec& spec = *one.serving.spec;
    Counts& counts = counts_[&spec];
    const auto count = [&](const plan::ObservedMachine* machine) {
      return counts.contains(machine) ? counts.at(machine) : 0;
    };
    const uint32_t most = spec.placement().max_replicas_per_machine();
    const plan::ObservedMachine* best = nullptr;
    std::tuple<int, int> best_rank;
    for (const plan::ObservedMachine& machine : observed_.machines) {
      if (&machine == one.machine || !machine.schedulable()) continue;
      const int gain = spec.placement().spread().empty()
                           ? count(one.machine) - count(&machine) - 1
                           : SpreadGain(spec, counts, *one.machine, machine);
      const std::tuple rank(gain, load_[one.machine] - load_[&machine] - 1);
      if (gain < least_gain || rank <= best_rank) continue;
      if ((most != 0 && count(&machine) >= static_cast<int>(most)) ||
          !plan::WhyExcluded(spec.placement(), machine).empty() ||
          !scheduler_.WhyCannotStart(spec, machine).empty()) {
        continue;
      }
      best = &machine;
      best_rank = rank;
    }
    return best;
  }

  const plan::ClusterState& observed_;
  const plan::DesiredState desired_;
  plan::Scheduler scheduler_;
  Counts load_;
  std::map<const v1::ServiceSpec*, Counts> counts_;
  std::vector<Movable> movable_;
};

}  // namespace

v1::RebalanceResponse ProposeRebalance(const store::ClusterView& view,
                                       const plan::ClusterState& observed,
                                       const std::string& project) {
  return Balancer(view, observed, project).Run();
}

}  // namespace uc::maintenance

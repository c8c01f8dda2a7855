#include "machine/operations/maintenance/drain_survey.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "machine/deploy/plan/scheduler.h"
#include "machine/deploy/rollout/observe.h"
#include "machine/operations/maintenance/serving_replicas.h"
#include "resolver/traits.h"

namespace uc::maintenance {
namespace {

// Returns why the replica's data cannot be moved with it, or an empty string if it can.
std::string WhyDataStays(const ServingReplica& serving) {
  if (serving.global()) return "; a global service's data stays on its machine";
  if (!serving.affinities.paths.empty()) return "; a path of the machine is not moved";
  return serving.affinities.named_volumes.empty() ? "; that moves only with a named one" : "";
}

v1::DrainReport::Entry EntryOf(const v1::Replica& replica) {
  v1::DrainReport::Entry entry;
  entry.set_project(replica.project());
  entry.set_service(replica.service());
  entry.set_slot(replica.slot());
  return entry;
}

std::set<std::string> ProjectsRollingOutOn(const store::ClusterView& view,
                                           const std::string& machine_id) {
  std::set<std::string> projects;
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.machine_id() == machine_id && view.OpenRollout(row.value.project()) != nullptr)
      projects.insert(row.value.project());
  }
  for (const auto& [id, row] : view.rollouts.rows) {
    if (row.value.finished()) continue;
    for (const auto& [batch_id, batch] : view.steps.Under(id + "/")) {
      const auto is_here = [&](const v1::Step& step) { return step.machine_id() == machine_id; };
      if (absl::c_any_of(batch.value.steps(), is_here)) projects.insert(row.value.project());
    }
  }
  return projects;
}

// Returns the services that move with the volume. Each service brings its other volumes, and those
// volumes bring their other services.
std::vector<const v1::ServiceSpec*> ServicesMovingWith(const store::ClusterView& view,
                                                       const std::string& volume) {
  std::set<std::string> volumes = {volume};
  std::vector<const v1::ServiceSpec*> specs;
  for (size_t before = SIZE_MAX; std::exchange(before, specs.size()) != specs.size();) {
    for (const auto& [project, head] : view.projects.rows) {
      for (const auto& [service, spec] : store::SpecsOf(view, project, head.value)) {
        const std::vector<std::string> named = NamedVolumes(spec->container());
        if (absl::c_linear_search(specs, spec) ||
            std::ranges::find_first_of(named, volumes) == named.end())
          continue;
        specs.push_back(spec);
        volumes.insert(named.begin(), named.end());
      }
    }
  }
  return specs;
}

// Counts, by machine id, the replicas of the services that are tied to any of `specs`.
std::map<std::string, int> CountTiedReplicas(const store::ClusterView& view,
                                             const std::vector<const v1::ServiceSpec*>& specs) {
  std::set<const v1::ServiceSpec*> tied;
  for (const auto& [project, head] : view.projects.rows) {
    const plan::Ties ties(store::SpecsOf(view, project, head.value));
    for (const auto& [service, spec] : ties.specs()) {
      if (!absl::c_linear_search(specs, spec)) continue;
      for (const v1::ServiceSpec* other : ties.Group(service)) tied.insert(other);
    }
  }
  std::map<std::string, int> counts;
  for (const ServingReplica& one : ListServingReplicas(view)) {
    if (tied.contains(one.spec)) ++counts[one.replica->machine_id()];
  }
  return counts;
}

}  // namespace

DrainSurvey SurveyDrain(const store::ClusterView& view, const std::string& machine_id) {
  DrainSurvey survey = {.rolling_projects = ProjectsRollingOutOn(view, machine_id)};
  survey.live = view.IsLive(machine_id);
  std::map<std::string, int> holders;
  for (const auto& [id, row] : view.volume_locations.rows) ++holders[row.value.volume()];
  for (const auto& [id, row] : view.volume_locations.rows) {
    if (row.value.machine_id() == machine_id && holders[row.value.volume()] == 1 &&
        !row.value.anonymous())
      survey.volumes.insert(row.value.volume());
  }
  survey.movable_volumes = survey.volumes;
  std::set<std::string> unmovable;
  std::map<std::pair<std::string, std::string>, v1::Deployment> groups;
  std::vector<ServingReplica> serving_replicas = ListServingReplicas(view);
  ShareAffinitiesOverHostPorts(view, machine_id, serving_replicas);
  for (const ServingReplica& one : serving_replicas) {
    const v1::Replica& replica = *one.replica;
    if (replica.machine_id() != machine_id) continue;
    if (one.affinities.empty() && (view.IsLive(machine_id) || !one.singleton)) {
      survey.movable[replica.name()] = EntryOf(replica);
      AddToRelocation(
          replica, v1::Relocation::PURPOSE_DRAIN, "",
          groups[{replica.project(), plan::StopsFirst(*one.spec) ? replica.service() : ""}]);
      continue;
    }
    v1::DrainReport::Entry& entry = survey.staying[replica.name()] = EntryOf(replica);
    if (one.affinities.empty()) {
      entry.set_detail(
          "it cannot be stopped, and must not run twice; it is replaced once the machine is "
          "removed");
      continue;
    }
    std::set<std::string> volumes = one.affinities.named_volumes;
    const auto& writable = view.statuses.Get(store::keys::StatusId(replica)).writable_volumes();
    volumes.insert(writable.begin(), writable.end());
    entry.mutable_volumes()->Add(volumes.begin(), volumes.end());
    survey.volumes.insert(volumes.begin(), volumes.end());
    entry.set_detail("it is kept on the machine by " + one.affinities.Describe() +
                     WhyDataStays(one));
    (WhyDataStays(one).empty() ? survey.movable_volumes : unmovable)
        .insert(one.affinities.named_volumes.begin(), one.affinities.named_volumes.end());
  }
  for (const std::string& volume : unmovable) survey.movable_volumes.erase(volume);
  for (auto& [key, deployment] : groups)
    survey.relocations[key.first].push_back(std::move(deployment));
  for (const auto& [name, row] : view.replicas.rows) {
    const v1::Replica& replica = row.value;
    if (replica.machine_id() == machine_id && replica.role() == v1::Replica::ROLE_SERVER &&
        (replica.phase() == v1::Replica::PHASE_DRAINING ||
         replica.phase() == v1::Replica::PHASE_RETIRED) &&
        rollout::IsCommitted(view, replica) &&
        view.UncommittedServices(replica.project()).contains(replica.service())) {
      survey.movable[name] = EntryOf(replica);
    }
  }
  return survey;
}

std::set<std::string> DownOnShutdown(const store::ClusterView& view, const std::string& machine_id,
                                     const v1::DrainReport& report) {
  const auto name_of = [](const auto& one) { return one.service() + "." + one.project(); };
  std::set<std::string> staying;
  for (const auto* entries : {&report.left(), &report.failed()}) {
    for (const v1::DrainReport::Entry& entry : *entries) staying.insert(name_of(entry));
  }
  std::set<std::string> down;
  std::set<std::string> elsewhere;
  for (const ServingReplica& one : ListServingReplicas(view)) {
    const v1::Replica& replica = *one.replica;
    if (view.IsSuspended(replica) || !staying.contains(name_of(replica))) continue;
    if (replica.machine_id() == machine_id) {
      down.insert(name_of(replica));
    } else if (view.IsLive(replica.machine_id())) {
      elsewhere.insert(name_of(replica));
    }
  }
  // In a forecast, the store does not yet show the moved replicas on their new machines.
  for (const v1::DrainReport::Entry& entry : report.moved()) elsewhere.insert(name_of(entry));
  std::erase_if(down, [&](const std::string& name) { return elsewhere.contains(name); });
  return down;
}

std::vector<std::string> CandidateMachinesFor(const store::ClusterView& view,
                                              plan::ClusterState observed,
                                              const std::string& volume,
                                              const std::string& leaving_id) {
  const std::map<std::string, std::string> holders = std::exchange(observed.volumes, {})[volume];
  const plan::DesiredState desired;
  // The services' own host ports are no obstacle, because they are claimed on the machine that the
  // services leave.
  plan::Scheduler scheduler(observed, desired, observed.claims);
  const std::vector<const v1::ServiceSpec*> specs = ServicesMovingWith(view, volume);
  std::vector<const plan::ObservedMachine*> candidates;
  for (const plan::ObservedMachine& machine : observed.machines) {
    const auto takes = [&](const v1::ServiceSpec* spec) {
      if (!plan::WhyExcluded(spec->placement(), machine).empty() ||
          !scheduler.WhyCannotStart(*spec, machine).empty())
        return false;
      for (uint32_t n = 0; n < spec->replicas(); ++n) scheduler.RecordKept(*spec, machine);
      return true;
    };
    if (machine.id != leaving_id && machine.schedulable() && std::ranges::all_of(specs, takes)) {
      candidates.push_back(&machine);
    }
  }
  std::map<std::string, int> tied = CountTiedReplicas(view, specs);
  std::ranges::stable_sort(candidates, {}, [&](const plan::ObservedMachine* machine) {
    return std::tuple(!holders.contains(machine->id), -tied[machine->id], machine->spot,
                      machine->replicas);
  });
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const plan::ObservedMachine* machine : candidates) names.push_back(machine->name);
  return names;
}

}  // namespace uc::maintenance

#include "machine/deploy/plan/relocation.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/explain/host_notices.h"
#include "machine/deploy/plan/explain/notices.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/service_order.h"
#include "machine/deploy/plan/service_placer.h"
#include "machine/deploy/plan/step_graph.h"
#include "resolver/joins.h"
#include "resolver/notice.h"
#include "resolver/traits.h"

namespace uc::plan {
namespace {

const char* ReasonFor(v1::Relocation::Purpose purpose) {
  if (purpose == v1::Relocation::PURPOSE_REPAIR) return "it is lost";
  return purpose == v1::Relocation::PURPOSE_DRAIN ? "draining" : "rebalancing";
}

absl::StatusOr<RelocationTargets> ListRelocationTargets(const v1::Relocation& relocation,
                                                        const std::string& service,
                                                        const Scheduler& scheduler) {
  RelocationTargets targets;
  const std::vector<ObservedMachine>& machines = scheduler.state().machines;
  for (const ObservedReplica& old : ReplicasOf(scheduler.state(), service)) {
    const auto listed = relocation.replicas().find(old.replica.name());
    if (listed == relocation.replicas().end() || old.replica.phase() != v1::Replica::PHASE_ROUTED)
      continue;
    const ObservedMachine& machine = scheduler.MachineOf(old);
    if (relocation.purpose() == v1::Relocation::PURPOSE_REPAIR && machine.available() &&
        old.state != v1::ReplicaStatus::STATE_MISSING) {
      continue;
    }
    const bool global =
        scheduler.desired().services.at(service).spec->mode() == v1::ServiceSpec::MODE_GLOBAL;
    if (const DataAffinity affinity = AffinityOf(*old.container, old.writable_volumes, global);
        !affinity.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(service, "/", old.replica.slot(),
                                                        " is tied to ", machine.name, " by ",
                                                        affinity.Describe()));
    }
    const auto target = std::ranges::find(machines, listed->second, &ObservedMachine::id);
    if (target == machines.end() && !listed->second.empty())
      return absl::NotFoundError("there is no machine " + listed->second);
    targets[&old] = target == machines.end() ? nullptr : &*target;
  }
  return targets;
}

absl::StatusOr<DesiredState> DesiredStateOfRelocation(const v1::Deployment& deployment,
                                                      const ClusterState& observed) {
  DesiredState desired = {.project = deployment.project(),
                          .revision = observed.next_revision,
                          .relocation = deployment.relocation().purpose()};
  if (!desired.IsRelocation() || !v1::Relocation::Purpose_IsValid(desired.relocation))
    return absl::InvalidArgumentError("the relocation has no purpose");
  // Any later rollout would make it impossible to resume or cancel the paused one.
  if (observed.rollout_paused) {
    return absl::FailedPreconditionError(
        "its project has a paused rollout; settle that first: uc rollout status " +
        desired.project);
  }
  for (const v1::ServiceSpec& named : deployment.services()) {
    const std::string& name = named.name();
    const v1::ServiceSpec* spec = CommittedSpec(observed, name);
    if (spec == nullptr)
      return absl::NotFoundError(
          absl::StrCat("the project ", desired.project, " has no service ", name));
    if (spec->mode() != v1::ServiceSpec::MODE_JOB)
      desired.services[name] = {name, spec, spec, observed.spec_revisions.at(name)};
  }
  return desired;
}

}  // namespace

std::string DataAffinity::Describe() const {
  std::vector<std::string> parts;
  if (!named_volumes.empty())
    parts.push_back((named_volumes.size() == 1 ? "the volume " : "the volumes ") +
                    absl::StrJoin(named_volumes, ", "));
  if (anonymous_volume) parts.emplace_back("an anonymous volume");
  if (!paths.empty())
    parts.push_back((paths.size() == 1 ? "the path " : "the paths ") + absl::StrJoin(paths, ", "));
  return absl::StrJoin(parts, " and ");
}

DataAffinity AffinityOf(const v1::ContainerSpec& container,
                        const std::set<std::string>& writable_volumes, bool global) {
  const std::vector<std::string> named = NamedVolumes(container);
  DataAffinity affinity = {.named_volumes = {named.begin(), named.end()}};
  affinity.anonymous_volume = !std::ranges::includes(affinity.named_volumes, writable_volumes) ||
                              std::ranges::any_of(container.mounts(), IsAnonymous);
  for (const auto& [path, writable] : MachinePaths(container)) {
    if (writable || !global) affinity.paths.insert(path);
  }
  return affinity;
}

bool StopsFirst(const v1::ServiceSpec& spec) {
  const v1::RolloutConfig::Order order = spec.update().order();
  if (order != v1::RolloutConfig::ORDER_UNSPECIFIED)
    return order == v1::RolloutConfig::ORDER_STOP_FIRST;
  return UsesHostPorts(spec) || !WritableDataOf(spec.container()).empty();
}

bool IsStopFirstSingleton(const v1::ServiceSpec& spec) {
  return spec.replicas() == 1 && StopsFirst(spec);
}

absl::StatusOr<v1::Plan> PlanRelocation(const v1::Deployment& deployment,
                                        const ClusterState& observed) {
  UC_ASSIGN_OR_RETURN(const DesiredState desired, DesiredStateOfRelocation(deployment, observed));
  Scheduler scheduler(observed, desired, observed.claims);
  v1::Plan plan;
  plan.set_project(desired.project);
  plan.set_relocation(desired.relocation);
  std::vector<ServicePlan> changed;
  for (const std::string& name : InDependencyOrder(desired, ListDependencies(desired, observed))) {
    const DesiredService& service = desired.services.at(name);
    UC_ASSIGN_OR_RETURN(const RelocationTargets targets,
                        ListRelocationTargets(deployment.relocation(), name, scheduler));
    if (targets.empty() && !deployment.relocation().replicas().empty() &&
        JoinsOf(*service.spec).empty())
      continue;
    if (observed.unsettled_services.contains(name) && !observed.rollout_open) {
      return absl::FailedPreconditionError(absl::StrCat(
          name, " is as a paused rollout left it; settle that first: uc deploy ", name));
    }
    UC_ASSIGN_OR_RETURN(
        ServicePlan service_plan,
        PlaceRelocations(service, targets, ReasonFor(desired.relocation), scheduler));
    if (service_plan.ops.empty()) continue;
    v1::ServiceChange& change = *plan.add_services() = DescribeServicePlan(service_plan);
    change.set_action(v1::ServiceChange::ACTION_UPDATE);
    change.set_base_revision(service.revision);
    changed.push_back(std::move(service_plan));
  }
  plan.set_revision(changed.empty() ? observed.revision : desired.revision);
  if (changed.empty()) return plan;
  std::sort(plan.mutable_services()->begin(), plan.mutable_services()->end(),
            [](const v1::ServiceChange& a, const v1::ServiceChange& b) {
              return a.service() < b.service();
            });
  AddHostNotices(changed, scheduler, plan);
  StepGraph steps = MakeSteps(changed, scheduler);
  for (v1::Step& step : steps.steps) *plan.add_steps() = std::move(step);
  for (const std::string& service : steps.interrupted) {
    *plan.add_notices() = MakeNotice(v1::Notice::LEVEL_WARNING, service,
                                     DescribeDowntime(CommittedSpec(observed, service)));
  }
  return plan;
}

}  // namespace uc::plan

#include "machine/deploy/plan/later_stages.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/job_placement.h"
#include "machine/deploy/plan/outgoing_replica.h"
#include "machine/deploy/plan/pre_start.h"
#include "machine/deploy/plan/service_order.h"
#include "machine/deploy/plan/service_placer.h"
#include "machine/deploy/plan/step_graph.h"
#include "resolver/joins.h"

namespace uc::plan {
namespace {

DesiredState MakeDesiredState(DesiredState::Kind kind, const RolloutContext& context,
                              const ClusterState& observed) {
  DesiredState desired = {kind, context.project, context.revision, context.first_step,
                          context.skip_health};
  desired.outgoing = context.outgoing;
  desired.relocation = context.relocation;
  if (kind == DesiredState::kResume) desired.jobs_done = context.jobs_done;
  for (const auto& [name, spec] : context.specs) {
    const v1::ServiceSpec* committed = CommittedSpec(observed, name);
    if (kind == DesiredState::kUndo) {
      desired.services[name] = {name, committed, spec,
                                committed == nullptr ? 0 : observed.spec_revisions.at(name)};
    } else {
      desired.services[name] = {name, spec, committed, context.revision};
    }
  }
  return desired;
}

absl::StatusOr<std::vector<Claim>> ClaimsFor(const DesiredState& desired,
                                             const ClusterState& observed) {
  v1::Deployment deployment;
  deployment.set_project(desired.project);
  for (const auto& [name, service] : desired.services) {
    if (service.spec == nullptr) deployment.add_remove(name);
    if (service.spec != nullptr) *deployment.add_services() = *service.spec;
  }
  return ClaimsAfterCommit(deployment, observed);
}

std::vector<std::string> PlacementOrderOf(const Scheduler& scheduler) {
  const DesiredState& desired = scheduler.desired();
  return InPlacementOrder(InDependencyOrder(desired, ListDependencies(desired, scheduler.state())),
                          scheduler);
}

// Returns whether the user allows the service's old image to start on data that the new image has
// used.
bool MayRevertData(const DesiredService& service, const RolloutContext& context) {
  return context.released.contains(service.name) ||
         (service.previous != nullptr && service.previous->update().failure_action() ==
                                             v1::RolloutConfig::FAILURE_ACTION_ROLLBACK);
}

// Returns whether the operation needs `other` to change too: it starts a joiner of that replica,
// which is out of service, or it retires the owner of that replica's namespace.
bool BreaksNamespace(const ReplicaOp& op, const ObservedReplica& other) {
  const auto names = [](const auto& joins, const ObservedReplica& owner) {
    return std::ranges::any_of(joins, [&](const v1::Join& join) {
      return SharesNamespace(join) && join.replica() == owner.replica.name();
    });
  };
  if (op.Starts() && other.replica.phase() != v1::Replica::PHASE_ROUTED && names(op.joins, other))
    return true;
  // An owner without its joiner serves nothing, so it counts even if the joiner has stopped.
  return op.Retires() && names(other.replica.joins(), *op.old);
}

// Returns why `service` cannot be undone while the service `skipped` keeps its ports and data.
// Empty if `service` can be undone.
std::string WhyBlockedBy(const ServicePlan& service, const std::string& skipped,
                         const ClusterState& observed) {
  for (const ReplicaOp& op : service.ops) {
    for (const ObservedReplica& other : ReplicasOf(observed, skipped)) {
      if (BreaksNamespace(op, other)) return absl::StrCat("it is joined to ", skipped);
      if (!op.Starts() || IsRetired(other.replica)) continue;
      const v1::ServiceSpec& spec = *service.desired->spec;
      const bool passed_on =
          service.desired->previous == nullptr && other.replica.machine_id() == op.machine->id &&
          !FirstSharedData(WritableDataOf(other), WritableDataOf(spec.container())).empty();
      if (passed_on || HoldsHostPortOf(other, spec, *op.machine))
        return absl::StrCat(skipped, " has its place on ", op.machine->name);
    }
  }
  return "";
}

// Marks the named replicas as uncommitted. A relocation's replicas have the committed spec, and so
// would otherwise pass for committed.
ClusterState MarkUncommitted(ClusterState state, const std::set<std::string>& names) {
  for (auto& [service, replicas] : state.replicas) {
    for (ObservedReplica& one : replicas) {
      if (names.contains(one.replica.name())) one.committed = false;
    }
  }
  return state;
}

}  // namespace

std::string WithoutAdvice(const absl::Status& error) {
  return std::string(error.message().substr(0, error.message().find('\n')));
}

absl::StatusOr<std::vector<v1::Step>> PlanResumption(const RolloutContext& context,
                                                     const ClusterState& observed) {
  const DesiredState desired = MakeDesiredState(DesiredState::kResume, context, observed);
  UC_ASSIGN_OR_RETURN(const std::vector<Claim> claims, ClaimsFor(desired, observed));
  Scheduler scheduler(observed, desired, claims);
  std::vector<ServicePlan> services;
  const auto place_job = [&](ServicePlan& service) {
    if (service.job || !context.pending_jobs.contains(service.desired->name))
      return absl::OkStatus();
    return PlaceJob(service, "as planned", scheduler);
  };
  for (const std::string& name : PlacementOrderOf(scheduler)) {
    const DesiredService& service = desired.services.at(name);
    UC_ASSIGN_OR_RETURN(services.emplace_back(), PlaceService(service, scheduler));
    if (IsJoinedJob(service, scheduler)) UC_RETURN_IF_ERROR(place_job(services.back()));
  }
  for (ServicePlan& service : services) {
    UC_RETURN_IF_ERROR(place_job(service));
    UC_RETURN_IF_ERROR(ResumeSharedSteps(service, context.pending_jobs, desired));
  }
  return MakeSteps(services, scheduler).steps;
}

UndoPlan PlanUndo(const RolloutContext& context, const ClusterState& observed) {
  if (!context.created_replicas.empty()) {
    RolloutContext rest = context;
    return PlanUndo(rest, MarkUncommitted(observed, std::exchange(rest.created_replicas, {})));
  }
  const DesiredState desired = MakeDesiredState(DesiredState::kUndo, context, observed);
  // The committed services have kept their claims all along, so no other service can have taken
  // them.
  Scheduler scheduler(observed, desired,
                      ClaimsFor(desired, observed).value_or(std::vector<Claim>()));
  UndoPlan undo;
  std::vector<ServicePlan> services;
  for (const std::string& name : PlacementOrderOf(scheduler)) {
    const DesiredService& service = desired.services.at(name);
    absl::StatusOr<ServicePlan> service_plan = PlaceService(service, scheduler);
    if (!service_plan.ok()) {
      undo.blocked_reasons[name] = WithoutAdvice(service_plan.status());
    } else if (const std::string data = DataAtRisk(*service_plan, observed);
               !data.empty() && !MayRevertData(service, context)) {
      undo.held.insert(name);
      undo.blocked_reasons[name] =
          absl::StrCat("the new image has started on ", data.front() == '/' ? "" : "the volume ",
                       data, ", which the old one may no longer be able to read");
    } else {
      services.push_back(*std::move(service_plan));
    }
  }
  const auto blocked = [&](const ServicePlan& service) {
    for (const auto& [skipped, skip_reason] : undo.blocked_reasons) {
      const std::string blocked_reason = WhyBlockedBy(service, skipped, observed);
      if (!blocked_reason.empty())
        return undo.blocked_reasons.emplace(service.desired->name, blocked_reason).second;
    }
    return false;
  };
  // The loop repeats because a blocked service may itself block others.
  while (std::erase_if(services, blocked) > 0) {
  }
  undo.steps =
      MakeSteps(services, scheduler,
                {.finalize = undo.blocked_reasons.empty(), .keep_replica = context.failed_replica})
          .steps;
  return undo;
}

}  // namespace uc::plan

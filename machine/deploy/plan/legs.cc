#include "machine/deploy/plan/legs.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data.h"
#include "machine/deploy/plan/jobs.h"
#include "machine/deploy/plan/outgoing.h"
#include "machine/deploy/plan/placement.h"
#include "machine/deploy/plan/precedence.h"
#include "machine/deploy/plan/steps.h"

namespace uc {
namespace {

Aim MakeAim(Aim::Kind kind, const Course& course, const ClusterState& observed) {
  Aim aim = {kind, course.project, course.revision, course.first_step, course.skip_health};
  aim.outgoing = course.outgoing;
  aim.relocation = course.relocation;
  for (const auto& [name, spec] : course.specs) {
    const v1::ServiceSpec* committed = CommittedSpec(observed, name);
    if (kind == Aim::kUndo) {
      aim.services[name] = {name, committed, spec,
                            committed == nullptr ? 0 : observed.committed_at.at(name)};
    } else {
      aim.services[name] = {name, spec, committed, course.revision};
    }
  }
  return aim;
}

absl::StatusOr<std::vector<Claim>> ClaimsFor(const Aim& aim, const ClusterState& observed) {
  v1::Deployment deployment;
  deployment.set_project(aim.project);
  for (const auto& [name, service] : aim.services) {
    if (service.spec == nullptr) deployment.add_remove(name);
    if (service.spec != nullptr) *deployment.add_services() = *service.spec;
  }
  return SettleClaims(deployment, observed);
}

std::vector<std::string> PlacementOrderOf(const Fleet& fleet) {
  const Aim& aim = fleet.aim();
  return InPlacementOrder(InDependencyOrder(aim, ListDependencies(aim, fleet.state())), fleet);
}

// Returns whether the user allows the service's old image to start on data that the new image has
// used.
bool MayRevertData(const ServiceAim& service, const Course& course) {
  return course.released.contains(service.name) ||
         (service.previous != nullptr && service.previous->update().failure_action() ==
                                             v1::RolloutConfig::FAILURE_ACTION_ROLLBACK);
}

// Returns why `service` cannot be undone while the service `skipped` keeps its ports and data.
// Empty if `service` can be undone.
std::string Blockage(const ServiceMoves& service, const std::string& left,
                     const ClusterState& observed) {
  for (const Move& move : service.moves) {
    for (const ObservedReplica& other : ReplicasOf(observed, left)) {
      if (!move.Starts() || IsRetired(other.replica)) continue;
      const v1::ServiceSpec& spec = *service.aim->spec;
      const bool passed_on = service.aim->previous == nullptr &&
                             other.replica.machine_id() == move.machine->id &&
                             !SharedData(DataOf(other), DataOf(spec.container())).empty();
      if (passed_on || HoldsHostPortOf(other, spec, *move.machine))
        return absl::StrCat(left, " has its place on ", move.machine->name);
    }
  }
  return "";
}

// Marks the named replicas as uncommitted. A relocation's replicas have the committed spec, and so
// would otherwise pass for committed.
ClusterState Disown(ClusterState state, const std::set<std::string>& made) {
  for (auto& [service, replicas] : state.replicas) {
    for (ObservedReplica& one : replicas) {
      if (made.contains(one.replica.name())) one.committed = false;
    }
  }
  return state;
}

}  // namespace

absl::StatusOr<std::vector<v1::Step>> PlanResumption(const Course& course,
                                                     const ClusterState& observed) {
  const Aim aim = MakeAim(Aim::kResume, course, observed);
  UC_ASSIGN_OR_RETURN(const std::vector<Claim> claims, ClaimsFor(aim, observed));
  Fleet fleet(observed, aim, claims);
  std::vector<ServiceMoves> services;
  for (const std::string& name : PlacementOrderOf(fleet)) {
    UC_ASSIGN_OR_RETURN(services.emplace_back(), Place(aim.services.at(name), fleet));
  }
  for (ServiceMoves& service : services) {
    if (course.jobs.contains(service.aim->name))
      UC_RETURN_IF_ERROR(PlaceJob(service, "as planned", fleet));
  }
  return MakeSteps(services, fleet).steps;
}

Undo PlanUndo(const Course& course, const ClusterState& observed) {
  if (!course.made.empty()) {
    Course rest = course;
    return PlanUndo(rest, Disown(observed, std::exchange(rest.made, {})));
  }
  const Aim aim = MakeAim(Aim::kUndo, course, observed);
  // The committed services have kept their claims all along, so no other service can have taken
  // them.
  Fleet fleet(observed, aim, ClaimsFor(aim, observed).value_or(std::vector<Claim>()));
  Undo undo;
  std::vector<ServiceMoves> services;
  for (const std::string& name : PlacementOrderOf(fleet)) {
    const ServiceAim& service = aim.services.at(name);
    absl::StatusOr<ServiceMoves> moves = Place(service, fleet);
    if (!moves.ok()) {
      const absl::string_view message = moves.status().message();
      undo.obstacles[name] = std::string(message.substr(0, message.find('\n')));
    } else if (const std::string data = DataAtRisk(*moves, observed);
               !data.empty() && !MayRevertData(service, course)) {
      undo.held.insert(name);
      undo.obstacles[name] =
          absl::StrCat("the new image has started on ", data.front() == '/' ? "" : "the volume ",
                       data, ", which the old one may no longer be able to read");
    } else {
      services.push_back(*std::move(moves));
    }
  }
  const auto blocked = [&](const ServiceMoves& service) {
    for (const auto& [left, obstacle] : undo.obstacles) {
      const std::string blockage = Blockage(service, left, observed);
      if (!blockage.empty()) return undo.obstacles.emplace(service.aim->name, blockage).second;
    }
    return false;
  };
  // The loop repeats because a blocked service may itself block others.
  while (std::erase_if(services, blocked) > 0) {
  }
  undo.steps = MakeSteps(services, fleet,
                         {.conclude = undo.obstacles.empty(), .keep = course.failed_replica})
                   .steps;
  return undo;
}

}  // namespace uc

#include "machine/deploy/plan/relocation.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/deploy/plan/data.h"
#include "machine/deploy/plan/outgoing.h"
#include "machine/deploy/plan/placement.h"
#include "machine/deploy/plan/steps.h"
#include "resolver/notice.h"
#include "resolver/traits.h"

namespace uc {
namespace {

const char* ReasonFor(v1::Relocation::Purpose purpose) {
  if (purpose == v1::Relocation::PURPOSE_REPAIR) return "it is lost";
  return purpose == v1::Relocation::PURPOSE_DRAIN ? "draining" : "rebalancing";
}

absl::StatusOr<Transfers> ListTransfers(const v1::Relocation& relocation,
                                        const std::string& service, const Fleet& fleet) {
  Transfers transfers;
  const std::vector<ObservedMachine>& machines = fleet.state().machines;
  for (const ObservedReplica& old : ReplicasOf(fleet.state(), service)) {
    const auto listed = relocation.replicas().find(old.replica.name());
    if (listed == relocation.replicas().end() || old.replica.phase() != v1::Replica::PHASE_ROUTED)
      continue;
    const ObservedMachine& machine = fleet.MachineOf(old);
    if (relocation.purpose() == v1::Relocation::PURPOSE_REPAIR && machine.absence.empty() &&
        old.state != v1::ReplicaStatus::STATE_MISSING) {
      continue;
    }
    const bool global =
        fleet.aim().services.at(service).spec->mode() == v1::ServiceSpec::MODE_GLOBAL;
    if (const Ties ties = TiesOf(*old.container, old.writable_volumes, global); !ties.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          service, "/", old.replica.slot(), " is tied to ", machine.name, " by ", ties.Describe()));
    }
    const auto target = std::ranges::find(machines, listed->second, &ObservedMachine::id);
    if (target == machines.end() && !listed->second.empty())
      return absl::NotFoundError("there is no machine " + listed->second);
    transfers[&old] = target == machines.end() ? nullptr : &*target;
  }
  return transfers;
}

absl::StatusOr<Aim> AimAt(const v1::Deployment& deployment, const ClusterState& observed) {
  Aim aim = {.project = deployment.project(),
             .revision = observed.next_revision,
             .relocation = deployment.relocation().purpose()};
  if (!aim.Relocates() || !v1::Relocation::Purpose_IsValid(aim.relocation))
    return absl::InvalidArgumentError("the relocation has no purpose");
  // Any later rollout would make it impossible to resume or cancel the paused one.
  if (observed.awaits_answer) {
    return absl::FailedPreconditionError(
        "its project has a paused rollout; settle that first: uc rollout status " + aim.project);
  }
  for (const v1::ServiceSpec& named : deployment.services()) {
    const std::string& name = named.name();
    const v1::ServiceSpec* spec = CommittedSpec(observed, name);
    if (spec == nullptr)
      return absl::NotFoundError(
          absl::StrCat("the project ", aim.project, " has no service ", name));
    if (spec->mode() != v1::ServiceSpec::MODE_JOB)
      aim.services[name] = {name, spec, spec, observed.committed_at.at(name)};
  }
  return aim;
}

}  // namespace

std::string Ties::Describe() const {
  std::vector<std::string> parts;
  if (!named.empty())
    parts.push_back((named.size() == 1 ? "the volume " : "the volumes ") +
                    absl::StrJoin(named, ", "));
  if (anonymous) parts.emplace_back("an anonymous volume");
  if (!paths.empty())
    parts.push_back((paths.size() == 1 ? "the path " : "the paths ") + absl::StrJoin(paths, ", "));
  return absl::StrJoin(parts, " and ");
}

Ties TiesOf(const v1::ContainerSpec& container, const std::set<std::string>& writable_volumes,
            bool global) {
  const std::vector<std::string> named = NamedVolumes(container);
  Ties ties = {.named = {named.begin(), named.end()}};
  ties.anonymous = !std::ranges::includes(ties.named, writable_volumes) ||
                   std::any_of(container.mounts().begin(), container.mounts().end(), IsAnonymous);
  for (const auto& [path, writable] : MachinePaths(container)) {
    if (writable || !global) ties.paths.insert(path);
  }
  return ties;
}

bool StopsFirst(const v1::ServiceSpec& spec) {
  const v1::RolloutConfig::Order order = spec.update().order();
  if (order != v1::RolloutConfig::ORDER_UNSPECIFIED)
    return order == v1::RolloutConfig::ORDER_STOP_FIRST;
  return BindsMachine(spec) || !DataOf(spec.container()).empty();
}

bool IsStopFirstSingleton(const v1::ServiceSpec& spec) {
  return spec.replicas() == 1 && StopsFirst(spec);
}

absl::StatusOr<v1::Plan> PlanRelocation(const v1::Deployment& deployment,
                                        const ClusterState& observed) {
  UC_ASSIGN_OR_RETURN(const Aim aim, AimAt(deployment, observed));
  Fleet fleet(observed, aim, observed.claims);
  v1::Plan plan;
  plan.set_project(aim.project);
  plan.set_relocation(aim.relocation);
  std::vector<ServiceMoves> changed;
  for (const auto& [name, service] : aim.services) {
    UC_ASSIGN_OR_RETURN(const Transfers transfers,
                        ListTransfers(deployment.relocation(), name, fleet));
    if (transfers.empty() && !deployment.relocation().replicas().empty()) continue;
    if (observed.paused.contains(name) && !observed.under_way) {
      return absl::FailedPreconditionError(absl::StrCat(
          name, " is as a paused rollout left it; settle that first: uc deploy ", name));
    }
    UC_ASSIGN_OR_RETURN(ServiceMoves moves,
                        PlaceTransfers(service, transfers, ReasonFor(aim.relocation), fleet));
    if (moves.moves.empty()) continue;
    v1::ServiceChange& change = *plan.add_services() = Describe(moves);
    change.set_action(v1::ServiceChange::ACTION_UPDATE);
    change.set_base_revision(service.revision);
    changed.push_back(std::move(moves));
  }
  plan.set_revision(changed.empty() ? observed.revision : aim.revision);
  if (changed.empty()) return plan;
  Steps steps = MakeSteps(changed, fleet);
  for (v1::Step& step : steps.steps) *plan.add_steps() = std::move(step);
  for (const std::string& service : steps.interrupted) {
    *plan.add_notices() =
        MakeNotice(v1::Notice::LEVEL_WARNING, service,
                   "each replica is down from its stop until its replacement is ready");
  }
  return plan;
}

}  // namespace uc

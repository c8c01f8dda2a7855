#include "machine/deploy/plan/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data.h"
#include "machine/deploy/plan/diff.h"
#include "machine/deploy/plan/jobs.h"
#include "machine/deploy/plan/notices.h"
#include "machine/deploy/plan/placement.h"
#include "machine/deploy/plan/precedence.h"
#include "machine/deploy/plan/relocation.h"
#include "machine/deploy/plan/steps.h"

namespace uc {
namespace {

using Service = v1::ServiceChange;

bool IsJob(const v1::ServiceSpec* spec) {
  return spec != nullptr && spec->mode() == v1::ServiceSpec::MODE_JOB;
}

// Returns the services that are committed, or of which an uncommitted rollout has left anything.
std::set<std::string> ExistingServices(const ClusterState& observed) {
  std::set<std::string> names = observed.paused;
  for (const auto& [name, spec] : observed.committed) names.insert(name);
  for (const auto& [name, replicas] : observed.replicas) {
    const auto stays = [](const ObservedReplica& one) {
      return one.replica.phase() != v1::Replica::PHASE_LEAVING;
    };
    if (std::ranges::any_of(replicas, stays)) names.insert(name);
  }
  return names;
}

// Checks that a dependency which the deployment leaves unchanged has a ready replica, or needs
// none.
absl::Status CheckServes(const std::string& name, const ClusterState& observed) {
  const auto serves = [](const ObservedReplica& one) {
    return one.state == v1::ReplicaStatus::STATE_COMPLETED ||
           (one.replica.phase() == v1::Replica::PHASE_ROUTED &&
            one.state == v1::ReplicaStatus::STATE_RUNNING);
  };
  const v1::ServiceSpec& spec = observed.committed.at(name);
  if ((spec.has_replicas() && spec.replicas() == 0) || IsJob(&spec) ||
      std::ranges::any_of(ReplicasOf(observed, name), serves))
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the dependency ", name, " has no ready replica; name it too, or deploy all: uc deploy"));
}

// Returns the deployment with `if_missing` and `remove_orphans` applied to its lists of services.
// An orphan is a service that is no longer in the project's files. The orphans that are not removed
// are stored in `orphans`.
absl::StatusOr<v1::Deployment> Narrow(v1::Deployment desired, const ClusterState& observed,
                                      std::set<std::string>& orphans) {
  std::set<std::string> others = ExistingServices(observed);
  for (const std::string& name : desired.remove()) {
    if (others.erase(name) > 0) continue;
    return absl::NotFoundError(
        absl::StrCat("the project ", desired.project(), " has no service ", name));
  }
  for (const v1::ServiceSpec& spec : desired.services()) others.erase(spec.name());
  for (const std::string& name : desired.spared()) others.erase(name);
  if (desired.whole_project() && desired.remove_orphans()) {
    for (const std::string& name : others) desired.add_remove(name);
  } else if (desired.whole_project()) {
    orphans = others;
  }
  for (const std::string& name : desired.if_missing()) {
    auto& services = *desired.mutable_services();
    const auto spec = std::find_if(services.begin(), services.end(),
                                   [&](const v1::ServiceSpec& one) { return one.name() == name; });
    if (spec == services.end() || !observed.committed.contains(name)) continue;
    UC_RETURN_IF_ERROR(CheckServes(name, observed));
    services.erase(spec);
  }
  return desired;
}

// Refuses a service whose name clashes with that of an existing service.
absl::Status CheckNames(const v1::Deployment& desired, const ClusterState& observed) {
  // DNS does not tell letter cases apart.
  std::map<std::string, std::string> by_lower_case;
  for (const std::string& name : ExistingServices(observed)) {
    if (std::count(desired.remove().begin(), desired.remove().end(), name) == 0)
      by_lower_case[absl::AsciiStrToLower(name)] = name;
  }
  for (const v1::ServiceSpec& spec : desired.services()) {
    const auto twin = by_lower_case.find(absl::AsciiStrToLower(spec.name()));
    if (twin != by_lower_case.end() &&
        (twin->second != spec.name() ||
         (desired.create_only() && observed.committed.contains(spec.name())))) {
      return absl::AlreadyExistsError(
          absl::StrCat("the project ", desired.project(), " has a service ", twin->second,
                       " already; choose another name, or remove it with: uc rm ", twin->second,
                       ".", desired.project()));
    }
  }
  return absl::OkStatus();
}

Aim MakeAim(const v1::Deployment& desired, const ClusterState& observed) {
  Aim aim = {.project = desired.project(),
             .revision = observed.next_revision,
             .skip_health = desired.skip_health()};
  const auto add = [&](const std::string& name, const v1::ServiceSpec* spec) {
    aim.services[name] = {name, spec, CommittedSpec(observed, name), aim.revision,
                          desired.recreate() ? "recreating" : ""};
  };
  for (const std::string& name : desired.remove()) add(name, nullptr);
  for (const v1::ServiceSpec& spec : desired.services()) add(spec.name(), &spec);
  for (const std::string& name : desired.stay_stopped()) {
    if (aim.services.contains(name)) aim.services.at(name).stay_stopped = true;
  }
  return aim;
}

// Returns why the service gets a new version of its containers, as opposed to more or fewer of the
// same version. Empty if the service gets no new version.
std::string WhyRenewed(const ServiceAim& service, const ClusterState& observed) {
  if (service.spec == nullptr) return "";
  if (service.previous == nullptr || IsJob(service.spec) != IsJob(service.previous)) return "new";
  if (!Diff(service.previous->container(), service.spec->container()).empty())
    return "its settings changed";
  if (observed.paused.contains(service.name)) return "its last rollout was not committed";
  return service.recreate;
}

// Returns the services that get a new version, each with the reason. A new version spreads forward
// to the services that restart with it, whose `recreate_reason` is set, and back to the jobs that
// it waits for. `order` must list dependencies first.
std::map<std::string, std::string> FindRenewals(Aim& aim, const std::vector<std::string>& order,
                                                const ClusterState& observed) {
  std::map<std::string, std::string> renewals;
  for (const std::string& name : order) {
    ServiceAim& service = aim.services.at(name);
    if (service.spec == nullptr) continue;
    for (const v1::Dependency& other : service.spec->depends_on()) {
      if (other.restart() && renewals.contains(other.service()) && service.recreate.empty())
        service.recreate = absl::StrCat("it restarts with ", other.service());
    }
    if (std::string why = WhyRenewed(service, observed); !why.empty()) renewals[name] = why;
  }
  for (const std::string& name : std::vector(order.rbegin(), order.rend())) {
    if (!renewals.contains(name)) continue;
    for (const v1::Dependency& other : aim.services.at(name).spec->depends_on()) {
      const auto job = aim.services.find(other.service());
      if (job != aim.services.end() && IsJob(job->second.spec))
        renewals.emplace(other.service(), absl::StrCat(name, " waits for it"));
    }
  }
  return renewals;
}

// Describes the service's plan for the client, with its action and its changed fields.
Service Compare(const ServiceMoves& service, const ClusterState& observed) {
  const ServiceAim& aim = *service.aim;
  Service change = Describe(service);
  if (aim.spec == nullptr) {
    change.set_action(Service::ACTION_REMOVE);
    return change;
  }
  if (aim.previous == nullptr) {
    change.set_action(Service::ACTION_CREATE);
    return change;
  }
  for (v1::FieldChange& field : Diff(*aim.previous, *aim.spec))
    *change.add_fields() = std::move(field);
  const bool same = change.fields().empty() && change.replica_changes().empty() &&
                    !observed.paused.contains(aim.name);
  change.set_action(same ? Service::ACTION_UNCHANGED : Service::ACTION_UPDATE);
  return change;
}

// Returns why the service's job or hook runs. Empty if neither runs.
std::string WhyRun(const ServiceAim& service, const std::map<std::string, std::string>& renewals) {
  if (service.spec == nullptr || !(IsJob(service.spec) || service.spec->has_pre_deploy()))
    return "";
  if (const auto renewal = renewals.find(service.name); renewal != renewals.end())
    return renewal->second;
  return Diff(service.previous->pre_deploy(), service.spec->pre_deploy()).empty()
             ? ""
             : "x-pre_deploy changed";
}

}  // namespace

absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment, const ClusterState& observed) {
  if (deployment.has_relocation()) return PlanRelocation(deployment, observed);
  std::set<std::string> orphans;
  UC_ASSIGN_OR_RETURN(const v1::Deployment desired, Narrow(deployment, observed, orphans));
  UC_RETURN_IF_ERROR(CheckNames(desired, observed));
  UC_ASSIGN_OR_RETURN(const std::vector<Claim> claims, SettleClaims(desired, observed));
  Aim aim = MakeAim(desired, observed);
  UC_RETURN_IF_ERROR(CheckVolumes(desired, aim, orphans, observed));
  const std::vector<std::string> order = InDependencyOrder(aim, ListDependencies(aim, observed));
  const std::map<std::string, std::string> renewals = FindRenewals(aim, order, observed);

  Fleet fleet(observed, aim, claims);
  std::map<std::string, ServiceMoves> placed;
  for (const std::string& name : InPlacementOrder(order, fleet)) {
    UC_ASSIGN_OR_RETURN(placed[name], Place(aim.services.at(name), fleet));
  }
  v1::Plan plan;
  std::vector<ServiceMoves> changed;
  for (auto& [name, service] : placed) {
    // A rollback runs no job, because an old migration would meet data that a newer one has
    // changed.
    if (const std::string why = WhyRun(*service.aim, renewals);
        !why.empty() && !desired.has_reversion())
      UC_RETURN_IF_ERROR(PlaceJob(service, why, fleet));
    UC_RETURN_IF_ERROR(CheckNoneVanished(aim.project, service, observed));
    NoteSeeds(*service.aim, plan);
    const Service& change = *plan.add_services() = Compare(service, observed);
    if (change.action() != Service::ACTION_UNCHANGED) changed.push_back(std::move(service));
  }
  UC_RETURN_IF_ERROR(fleet.paths().Check());

  plan.set_project(desired.project());
  plan.set_revision(changed.empty() ? observed.revision : aim.revision);
  if (!changed.empty()) {
    Steps steps = MakeSteps(changed, fleet);
    for (v1::Step& step : steps.steps) *plan.add_steps() = std::move(step);
    for (const ServiceMoves& service : changed)
      NoteChange(service, steps.interrupted.contains(service.aim->name), fleet, plan);
  }
  NoteSurroundings(aim, orphans, observed, plan);
  return plan;
}

}  // namespace uc

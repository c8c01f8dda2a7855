#include "machine/deploy/plan/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/deploy/plan/claims.h"
#include "machine/deploy/plan/data_safety.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/plan/explain/host_notices.h"
#include "machine/deploy/plan/explain/notices.h"
#include "machine/deploy/plan/job_placement.h"
#include "machine/deploy/plan/joiners.h"
#include "machine/deploy/plan/pre_start.h"
#include "machine/deploy/plan/relocation.h"
#include "machine/deploy/plan/service_order.h"
#include "machine/deploy/plan/service_placer.h"
#include "machine/deploy/plan/step_graph.h"

namespace uc::plan {
namespace {

using ServiceChange = v1::ServiceChange;

// Returns the services that are committed, or of which an uncommitted rollout has left anything.
std::set<std::string> ExistingServices(const ClusterState& observed) {
  std::set<std::string> names = observed.unsettled_services;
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
absl::Status CheckDependencyReady(const std::string& name, const ClusterState& observed) {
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
absl::StatusOr<v1::Deployment> ApplyScopeOptions(v1::Deployment request,
                                                 const ClusterState& observed,
                                                 std::set<std::string>& orphans) {
  std::set<std::string> others = ExistingServices(observed);
  for (const std::string& name : request.remove()) {
    if (others.erase(name) > 0) continue;
    return absl::NotFoundError(
        absl::StrCat("the project ", request.project(), " has no service ", name));
  }
  for (const v1::ServiceSpec& spec : request.services()) others.erase(spec.name());
  for (const std::string& name : request.spared()) others.erase(name);
  if (request.whole_project() && request.remove_orphans()) {
    for (const std::string& name : others) request.add_remove(name);
  } else if (request.whole_project()) {
    orphans = others;
  }
  for (const std::string& name : request.if_missing()) {
    auto& services = *request.mutable_services();
    const auto spec = std::ranges::find(services, name, &v1::ServiceSpec::name);
    if (spec == services.end() || !observed.committed.contains(name)) continue;
    UC_RETURN_IF_ERROR(CheckDependencyReady(name, observed));
    services.erase(spec);
  }
  return request;
}

// Refuses a service whose name clashes with that of an existing service.
absl::Status CheckNames(const v1::Deployment& request, const ClusterState& observed) {
  // DNS does not tell letter cases apart.
  std::map<std::string, std::string> by_lower_case;
  for (const std::string& name : ExistingServices(observed)) {
    if (std::ranges::count(request.remove(), name) == 0)
      by_lower_case[absl::AsciiStrToLower(name)] = name;
  }
  for (const v1::ServiceSpec& spec : request.services()) {
    const auto existing = by_lower_case.find(absl::AsciiStrToLower(spec.name()));
    if (existing != by_lower_case.end() &&
        (existing->second != spec.name() ||
         (request.create_only() && observed.committed.contains(spec.name())))) {
      return absl::AlreadyExistsError(
          absl::StrCat("the project ", request.project(), " has a service ", existing->second,
                       " already; choose another name, or remove it with: uc rm ", existing->second,
                       ".", request.project()));
    }
  }
  return absl::OkStatus();
}

DesiredState MakeDesiredState(const v1::Deployment& request, const ClusterState& observed) {
  DesiredState desired = {.project = request.project(),
                          .revision = observed.next_revision,
                          .skip_health = request.skip_health()};
  const auto add = [&](const std::string& name, const v1::ServiceSpec* spec) {
    desired.services[name] = {name, spec, CommittedSpec(observed, name), desired.revision,
                              request.recreate() ? "recreating" : ""};
  };
  for (const std::string& name : request.remove()) add(name, nullptr);
  for (const v1::ServiceSpec& spec : request.services()) add(spec.name(), &spec);
  for (const std::string& name : request.stay_stopped()) {
    if (desired.services.contains(name)) desired.services.at(name).stay_stopped = true;
  }
  return desired;
}

// Returns why the service gets a new version of its containers, as opposed to more or fewer of the
// same version. Empty if the service gets no new version.
std::string WhyNewVersion(const DesiredService& service, const ClusterState& observed) {
  if (service.spec == nullptr) return "";
  if (service.previous == nullptr || IsJob(service.spec) != IsJob(service.previous)) return "new";
  if (!Diff(service.previous->container(), service.spec->container()).empty())
    return "its settings changed";
  if (observed.unsettled_services.contains(service.name))
    return "its last rollout was not committed";
  return service.recreate_reason;
}

// Returns whether the containers must be made anew for Docker to list other ports. A spec without
// `inline_secrets` may come from a release that dropped `expose`, and the same file replaces
// nothing.
bool ExposesOtherPorts(const DesiredService& service) {
  const v1::ServiceSpec* old = service.previous;
  return old != nullptr && (old->has_inline_secrets() || !old->expose().empty()) &&
         !std::ranges::equal(old->expose(), service.spec->expose());
}

// Returns the services that get a new version, each with the reason. A new version spreads forward
// to the services that restart with it, whose `recreate_reason` is set, and back to the jobs that
// it waits for. `order` must list dependencies first.
std::map<std::string, std::string> FindNewVersions(DesiredState& desired,
                                                   const std::vector<std::string>& order,
                                                   const ClusterState& observed) {
  std::map<std::string, std::string> new_versions;
  for (const std::string& name : order) {
    DesiredService& service = desired.services.at(name);
    if (service.spec == nullptr) continue;
    for (const v1::Dependency& other : service.spec->depends_on()) {
      if (other.restart() && new_versions.contains(other.service()) &&
          service.recreate_reason.empty())
        service.recreate_reason = absl::StrCat("it restarts with ", other.service());
    }
    if (ExposesOtherPorts(service)) service.recreate_reason = "expose changed";
    if (std::string why = WhyNewVersion(service, observed); !why.empty()) new_versions[name] = why;
  }
  for (const std::string& name : std::vector(order.rbegin(), order.rend())) {
    if (!new_versions.contains(name)) continue;
    for (const v1::Dependency& other : desired.services.at(name).spec->depends_on()) {
      const auto job = desired.services.find(other.service());
      if (job != desired.services.end() && IsJob(job->second.spec))
        new_versions.emplace(other.service(), absl::StrCat(name, " waits for it"));
    }
  }
  return new_versions;
}

// Describes the service's plan for the client, with its action and its changed fields.
ServiceChange DescribeChange(const ServicePlan& service, const ClusterState& observed) {
  const DesiredService& desired = *service.desired;
  ServiceChange change = DescribeServicePlan(service);
  if (desired.spec == nullptr) {
    change.set_action(ServiceChange::ACTION_REMOVE);
    return change;
  }
  if (desired.previous == nullptr) {
    change.set_action(ServiceChange::ACTION_CREATE);
    return change;
  }
  for (v1::FieldChange& field : Diff(*desired.previous, *desired.spec))
    *change.add_fields() = std::move(field);
  // A value that has only moved into a secret must be committed as one, or a later plan would show
  // it.
  if (const auto moved = NewlyDeclaredSecrets(*desired.previous, *desired.spec);
      change.fields().empty() && !moved.empty()) {
    v1::FieldChange& field = *change.add_fields();
    field.set_field("inline_secrets");
    field.set_after(absl::StrJoin(moved, ", "));
  }
  const bool same = change.fields().empty() && change.replica_changes().empty() &&
                    !observed.unsettled_services.contains(desired.name);
  change.set_action(same ? ServiceChange::ACTION_UNCHANGED : ServiceChange::ACTION_UPDATE);
  return change;
}

// Returns why the service's job or hook runs. Empty if neither runs.
std::string WhyRunJob(const DesiredService& service,
                      const std::map<std::string, std::string>& new_versions) {
  if (service.spec == nullptr || !(IsJob(service.spec) || service.spec->has_pre_deploy()))
    return "";
  if (const auto new_version = new_versions.find(service.name); new_version != new_versions.end())
    return new_version->second;
  return Diff(service.previous->pre_deploy(), service.spec->pre_deploy()).empty()
             ? ""
             : "x-pre_deploy changed";
}

}  // namespace

absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment, const ClusterState& observed) {
  if (deployment.has_relocation())
    return PlanRelocation(WithJoinedReplicas(deployment, observed), observed);
  std::set<std::string> orphans;
  UC_ASSIGN_OR_RETURN(const v1::Deployment request,
                      ApplyScopeOptions(deployment, observed, orphans));
  UC_RETURN_IF_ERROR(CheckNames(request, observed));
  UC_ASSIGN_OR_RETURN(const std::vector<Claim> claims, ClaimsAfterCommit(request, observed));
  DesiredState desired = MakeDesiredState(request, observed);
  UC_RETURN_IF_ERROR(CheckVolumes(request, desired, orphans, observed));
  const std::vector<std::string> order =
      InDependencyOrder(desired, ListDependencies(desired, observed));
  const std::map<std::string, std::string> new_versions = FindNewVersions(desired, order, observed);

  Scheduler scheduler(observed, desired, claims);
  UC_RETURN_IF_ERROR(CheckOwners(desired, scheduler.ties().specs()));
  const auto place_job = [&](ServicePlan& service) {
    const std::string why = WhyRunJob(*service.desired, new_versions);
    // A rollback runs no job, because an old migration would meet data that a newer one has
    // changed.
    if (why.empty() || request.has_reversion() || service.job) return absl::OkStatus();
    return PlaceJob(service, why, scheduler);
  };
  std::map<std::string, ServicePlan> placed;
  for (const std::string& name : InPlacementOrder(order, scheduler)) {
    const DesiredService& service = desired.services.at(name);
    UC_ASSIGN_OR_RETURN(placed[name], PlaceService(service, scheduler));
    if (IsJoinedJob(service, scheduler)) UC_RETURN_IF_ERROR(place_job(placed[name]));
  }
  v1::Plan plan;
  std::vector<ServicePlan> changed;
  for (auto& [name, service] : placed) {
    UC_RETURN_IF_ERROR(place_job(service));
    if (!request.has_reversion()) PlanSharedSteps(service, new_versions.contains(name), observed);
    UC_RETURN_IF_ERROR(CheckNoneVanished(desired.project, service, observed));
    AddWithheldFileNotices(*service.desired, plan);
    const ServiceChange& change = *plan.add_services() = DescribeChange(service, observed);
    if (change.action() != ServiceChange::ACTION_UNCHANGED) changed.push_back(std::move(service));
  }
  UC_RETURN_IF_ERROR(scheduler.paths().Check());

  plan.set_project(request.project());
  plan.set_revision(changed.empty() ? observed.revision : desired.revision);
  if (!changed.empty()) {
    StepGraph steps = MakeSteps(changed, scheduler);
    for (v1::Step& step : steps.steps) *plan.add_steps() = std::move(step);
    for (const ServicePlan& service : changed)
      AddChangeNotices(service, steps.interrupted.contains(service.desired->name), scheduler, plan);
    AddHostNotices(changed, scheduler, plan);
    AddFirstAddressNotice(changed, observed, plan);
  }
  AddProjectNotices(desired, orphans, observed, plan);
  return plan;
}

void ShowValues(const v1::Deployment& deployment, const ClusterState& observed, v1::Plan& plan) {
  KnownSecrets secrets;
  for (const auto& [name, spec] : observed.committed) secrets.AddFrom(spec);
  for (const v1::ServiceSpec& spec : deployment.services()) secrets.AddFrom(spec);
  for (ServiceChange& change : *plan.mutable_services()) {
    if (change.action() == ServiceChange::ACTION_UNCHANGED) continue;
    const v1::ServiceSpec* before = CommittedSpec(observed, change.service());
    for (const v1::ServiceSpec& spec : deployment.services()) {
      if (spec.name() != change.service()) continue;
      ShowValues(before == nullptr ? v1::ServiceSpec() : *before, spec, secrets, change);
    }
  }
}

}  // namespace uc::plan

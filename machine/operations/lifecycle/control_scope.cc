#include "machine/operations/lifecycle/control_scope.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/deploy/plan/service_order.h"
#include "machine/deploy/plan/ties.h"
#include "resolver/joins.h"
#include "resolver/quote.h"

namespace uc::lifecycle {
namespace {

absl::Status CheckControllable(const store::ClusterView& view, const std::string& project,
                               const plan::SpecMap& specs, const std::string& name) {
  if (!specs.contains(name) && !view.UncommittedServices(project).contains(name)) {
    return absl::NotFoundError(
        absl::StrCat("the project ", project, " has no service ", QuoteInput(name)));
  }
  if (specs.contains(name) && specs.at(name)->mode() == v1::ServiceSpec::MODE_JOB) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, " is a job, which runs only in a deploy, or with: uc job run ", name));
  }
  const v1::RolloutRecord* open = view.OpenRollout(project);
  if (open == nullptr || !absl::c_linear_search(open->services(), name)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("revision ", open->revision(), " is changing ", name,
                   ", and cannot end without quorum; see: uc machine ls"));
}

bool IsStoppedOnPurpose(const store::ClusterView& view, const std::string& project,
                        const std::string& service) {
  return std::ranges::any_of(view.ReplicasOf(project), [&](const auto& entry) {
    const v1::Replica& replica = entry.second.value;
    return replica.service() == service && replica.phase() == v1::Replica::PHASE_ROUTED &&
           view.IsSuspended(replica);
  });
}

// Returns the names of the request's services and of those that go with them.
std::set<std::string> WithJoinedServices(const store::ClusterView& view, const plan::Ties& ties,
                                         const v1::ControlRequest& request) {
  std::set<std::string> names(request.services().begin(), request.services().end());
  for (const std::string& name : request.services()) {
    for (const v1::ServiceSpec* joiner : ties.NamespaceJoiners(name)) {
      const bool stays_stopped = request.action() == v1::ControlRequest::ACTION_RESTART &&
                                 IsStoppedOnPurpose(view, request.project(), joiner->name());
      if (joiner->mode() != v1::ServiceSpec::MODE_JOB && !stays_stopped)
        names.insert(joiner->name());
    }
    if (request.action() != v1::ControlRequest::ACTION_START) continue;
    for (const v1::ServiceSpec* owner : ties.NamespaceOwners(name)) names.insert(owner->name());
  }
  return names;
}

}  // namespace

absl::StatusOr<ControlScope> ScopeOfControl(const store::ClusterView& view,
                                            const v1::ControlRequest& request) {
  const std::string& project = request.project();
  const plan::Ties ties(store::SpecsOf(view, project, view.projects.Get(project)));
  const std::set<std::string> names = WithJoinedServices(view, ties, request);
  ControlScope scope;
  plan::DesiredState desired;
  for (const std::string& name : names) {
    UC_RETURN_IF_ERROR(CheckControllable(view, project, ties.specs(), name));
    desired.services[name].name = name;
    for (const v1::ServiceSpec* joiner : ties.NamespaceJoiners(name)) {
      if (!names.contains(joiner->name())) continue;
      scope.followers.insert(joiner->name());
      if (!AwaitsHealthOf(*joiner, name)) scope.early_joiners[name].push_back(joiner->name());
    }
  }
  scope.services = plan::InDependencyOrder(desired, plan::ListDependencies(ties.specs()));
  if (request.action() == v1::ControlRequest::ACTION_STOP) std::ranges::reverse(scope.services);
  return scope;
}

}  // namespace uc::lifecycle

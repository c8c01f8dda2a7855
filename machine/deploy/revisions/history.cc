#include "machine/deploy/revisions/history.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "resolver/quote.h"

namespace uc::revisions {
namespace {

// Returns the named project, or the cluster's only project if `project` is empty.
absl::StatusOr<std::string> FindProject(const store::ClusterView& view,
                                        const std::string& project) {
  if (view.projects.rows.contains(project)) return project;
  if (!project.empty())
    return absl::NotFoundError(
        absl::StrCat("the project ", QuoteInput(project), " has no revision"));
  std::vector<std::string> all;
  std::vector<std::string> in_use;
  for (const auto& [name, row] : view.projects.rows) {
    all.push_back(name);
    if (!row.value.services().empty()) in_use.push_back(name);
  }
  if (all.empty()) return absl::NotFoundError("nothing has been deployed");
  // Projects with no services count too. Otherwise a rollback that is meant for a project that was
  // just removed would hit the remaining one.
  if (all.size() == 1) return all.front();
  return absl::InvalidArgumentError(
      absl::StrCat("there are several projects: name one with --project-name, such as ",
                   absl::StrJoin(in_use.empty() ? all : in_use, ", ")));
}

struct QualifiedService {
  std::string project;
  std::string service;
};

// Finds the service that the request names. Names may contain dots, so NAME.PROJECT is tried first.
// A running service is preferred to one that has been removed.
absl::StatusOr<QualifiedService> FindService(const store::ClusterView& view,
                                             const v1::HistoryRequest& request) {
  const std::string& name = request.service();
  std::vector<QualifiedService> running;
  std::vector<QualifiedService> removed;
  for (const auto& [project, row] : view.projects.rows) {
    if (!request.project().empty() && project != request.project()) continue;
    const std::vector<KeptRevision> kept = KeptRevisions(view, project);
    const std::string stem(absl::StripSuffix(name, "." + project));
    if (stem != name && LastChange(kept, stem) != 0 &&
        (request.project().empty() || LastChange(kept, name) == 0)) {
      return QualifiedService{project, stem};
    }
    if (LastChange(kept, name) == 0) continue;
    if (project == request.preferred_project()) return QualifiedService{project, name};
    (row.value.services().contains(name) ? running : removed).push_back({project, name});
  }
  const std::vector<QualifiedService>& matches = running.empty() ? removed : running;
  if (matches.size() == 1) return matches.front();
  if (matches.empty()) {
    return absl::NotFoundError(absl::StrCat(
        "there is no service ", QuoteInput(name),
        request.project().empty() ? "" : " in the project " + QuoteInput(request.project()),
        "; `uc ls` lists them"));
  }
  const auto full_name = [](std::string* text, const QualifiedService& one) {
    absl::StrAppend(text, one.service, ".", one.project);
  };
  return absl::InvalidArgumentError(absl::StrCat("several projects have a service ", name, ": say ",
                                                 absl::StrJoin(matches, " or ", full_name)));
}

v1::Revision::Service DescribeService(const v1::ServiceSpec& spec, bool changed) {
  v1::Revision::Service service;
  service.set_service(spec.name());
  service.set_changed(changed);
  service.set_image(spec.container().image());
  service.set_mode(spec.mode());
  service.set_replicas(spec.replicas());
  service.set_pull_policy(spec.pull_policy());
  service.set_platform(spec.container().platform());
  return service;
}

v1::Revision Describe(const store::ClusterView& view, const QualifiedService& name,
                      const KeptRevision& kept) {
  const v1::RolloutRecord& rollout = *kept.rollout;
  v1::Revision revision;
  revision.set_revision(kept.number());
  *revision.mutable_author() = rollout.author();
  revision.set_reverts_to(rollout.reverts_to());
  if (rollout.has_started_at()) {
    *revision.mutable_committed_at() =
        rollout.has_ended_at() ? rollout.ended_at() : rollout.started_at();
  }
  std::set<std::string> services(rollout.services().begin(), rollout.services().end());
  for (const auto& [service, number] : kept.state->services()) services.insert(service);
  if (!name.service.empty()) services = {name.service};
  for (const std::string& service : services) {
    if (const v1::ServiceSpec* spec = SpecIn(view, name.project, *kept.state, service)) {
      *revision.add_services() = DescribeService(*spec, kept.Changed(service));
    } else {
      revision.add_removed(service);
    }
  }
  return revision;
}

}  // namespace

absl::StatusOr<v1::History> GetHistory(const store::ClusterView& view,
                                       const v1::HistoryRequest& request) {
  QualifiedService name;
  if (request.service().empty()) {
    UC_ASSIGN_OR_RETURN(name.project, FindProject(view, request.project()));
  } else {
    UC_ASSIGN_OR_RETURN(name, FindService(view, request));
  }
  const bool whole = name.service.empty();
  const std::vector<KeptRevision> kept = KeptRevisions(view, name.project);
  v1::History history;
  history.set_project(name.project);
  history.set_service(name.service);
  history.set_revision(kept.back().number());
  history.set_changed_at(whole ? history.revision() : LastChange(kept, name.service));
  for (const KeptRevision& revision : kept) {
    // The oldest kept revision stands for the changes before it.
    const bool inherited =
        &revision == &kept.front() && revision.state->services().contains(name.service);
    if (whole || inherited || revision.Changed(name.service))
      *history.add_revisions() = Describe(view, name, revision);
  }
  for (const auto& [service, rollout] : view.UncommittedServices(name.project)) {
    if (rollout->finished() && !IsRelocation(*rollout) && (whole || service == name.service))
      history.set_paused(std::max(history.paused(), rollout->revision()));
  }
  if (const v1::ServiceSpec* spec = SpecIn(view, name.project, *kept.back().state, name.service))
    *history.mutable_current() = DescribeService(*spec, /*changed=*/false);
  return history;
}

absl::StatusOr<v1::RevisionDiff> DiffRevisions(const store::ClusterView& view,
                                               const v1::DiffRequest& request) {
  UC_ASSIGN_OR_RETURN(const std::string project, FindProject(view, request.project()));
  const std::vector<KeptRevision> kept = KeptRevisions(view, project);
  UC_ASSIGN_OR_RETURN(const KeptRevision from, FindRevision(kept, project, request.from()));
  UC_ASSIGN_OR_RETURN(
      const KeptRevision to,
      FindRevision(kept, project, request.to() == 0 ? kept.back().number() : request.to()));
  v1::RevisionDiff diff;
  diff.set_project(project);
  diff.set_from(from.number());
  diff.set_to(to.number());
  std::set<std::string> services;
  for (const v1::ProjectRecord* state : {from.state, to.state}) {
    for (const auto& [service, number] : state->services()) services.insert(service);
  }
  plan::KnownSecrets secrets;
  for (const v1::ProjectRecord* state : {from.state, to.state, kept.back().state}) {
    for (const auto& [service, number] : state->services()) {
      if (const v1::ServiceSpec* spec = SpecIn(view, project, *state, service))
        secrets.AddFrom(*spec);
    }
  }
  for (const std::string& service : services) {
    const v1::ServiceSpec* before = SpecIn(view, project, *from.state, service);
    const v1::ServiceSpec* after = SpecIn(view, project, *to.state, service);
    if (SameSpec(before, after)) continue;
    v1::ServiceChange& change = *diff.add_services();
    change.set_service(service);
    change.set_action(before == nullptr  ? v1::ServiceChange::ACTION_CREATE
                      : after == nullptr ? v1::ServiceChange::ACTION_REMOVE
                                         : v1::ServiceChange::ACTION_UPDATE);
    v1::ServiceSpec none;
    none.set_name(service);
    const v1::ServiceSpec& was = before == nullptr ? none : *before;
    const v1::ServiceSpec& is = after == nullptr ? none : *after;
    for (v1::FieldChange& field : plan::Diff(was, is)) *change.add_fields() = std::move(field);
    if (request.show_values()) plan::ShowValues(was, is, secrets, change);
  }
  return diff;
}

}  // namespace uc::revisions

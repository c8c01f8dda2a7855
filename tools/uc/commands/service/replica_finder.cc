#include "tools/uc/commands/service/replica_finder.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

// Returns the project that all the services must be in if they exist, or else an empty string.
std::string CommonProject(const std::vector<std::string>& services, const std::string& local) {
  std::set<std::string> projects;
  for (const std::string& service : services) {
    const size_t dot = service.rfind('.');
    projects.insert(dot == std::string::npos ? local : service.substr(dot + 1));
  }
  return projects.size() == 1 ? *projects.begin() : "";
}

}  // namespace

absl::StatusOr<ReplicaFinder> ReplicaFinder::Connect(Session& session,
                                                     const std::vector<std::string>& targets) {
  std::vector<std::string> services = targets;
  for (std::string& service : services) service = service.substr(0, service.find('/'));
  UC_ASSIGN_OR_RETURN(const ProjectConnection connected, ConnectForProject(session, "", services));
  ReplicaFinder finder = {.session = &session,
                          .local_project = connected.is_local ? connected.local_project : ""};
  // The listing of one project asks only that project's machines.
  if (const std::string project = CommonProject(services, finder.local_project); !project.empty()) {
    UC_ASSIGN_OR_RETURN(finder.list,
                        session.client().ListReplicas(project, session.cancellation()));
    const auto is_listed = [&](const std::string& name) {
      return std::ranges::any_of(finder.list.replicas(), [&](const ReplicaEntry& entry) {
        const std::string& service = entry.replica().service();
        return name == (absl::StrContains(name, '.') ? service + "." + project : service);
      });
    };
    if (std::ranges::all_of(services, is_listed)) return finder;
  }
  UC_ASSIGN_OR_RETURN(finder.list, session.client().ListReplicas("", session.cancellation()));
  return finder;
}

absl::StatusOr<v1::ReplicaSelector> ReplicaFinder::Select(const std::string& target) const {
  absl::StatusOr<v1::ReplicaSelector> found = FindSelector(list, target, local_project);
  // A service of the local project that has no replicas must not match another project's replicas.
  const bool foreign = found.ok() && !local_project.empty() && found->project() != local_project;
  if (!foreign && !absl::IsNotFound(found.status())) return found;
  UC_ASSIGN_OR_RETURN(const auto services,
                      session->client().ListServices("", session->cancellation()));
  const size_t slash = target.find('/');
  const auto service = FindService(services, target.substr(0, slash), local_project);
  if (!service.ok()) return found;
  if (slash != std::string::npos) {
    return FindSelector(list, service->service() + "." + service->project() + target.substr(slash));
  }
  v1::ReplicaSelector selector;
  selector.set_project(service->project());
  selector.set_service(service->service());
  return selector;
}

absl::StatusOr<ReplicaEntry> ReplicaFinder::Choose(const std::string& target, bool must_run) const {
  UC_ASSIGN_OR_RETURN(const v1::ReplicaSelector selector, Select(target));
  return ChooseReplica(list, selector, must_run);
}

std::string ReplicaOnMachine(const ReplicaEntry& entry) {
  return absl::StrCat(ReplicaLabel(entry.replica()), " on ", entry.machine());
}

}  // namespace uc::cli

#include "tools/uc/commands/service/replica_finder.h"

#include "tools/uc/framework/project_files.h"

namespace uc::cli {

absl::StatusOr<ReplicaFinder> ReplicaFinder::Connect(Session& session,
                                                     const std::vector<std::string>& targets) {
  std::vector<std::string> services = targets;
  for (std::string& service : services) service = service.substr(0, service.find('/'));
  UC_ASSIGN_OR_RETURN(const ProjectConnection connected, ConnectForProject(session, "", services));
  ReplicaFinder finder = {.session = &session,
                          .local_project = connected.is_local ? connected.local_project : ""};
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

#include "tools/uc/commands/service/replica_finder.h"

#include "base/status.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {

absl::StatusOr<Nearby> Nearby::Find(Session& session, const std::vector<std::string>& targets) {
  std::vector<std::string> services = targets;
  for (std::string& service : services) service = service.substr(0, service.find('/'));
  UC_ASSIGN_OR_RETURN(const Connected connected, ConnectFromHere(session, "", services));
  Nearby nearby = {.client = connected.client,
                   .cancellation = &session.cancellation(),
                   .home = connected.at_home ? connected.home : ""};
  UC_ASSIGN_OR_RETURN(nearby.list, nearby.client->ListReplicas("", session.cancellation()));
  return nearby;
}

absl::StatusOr<v1::ReplicaSelector> Nearby::Select(const std::string& target) const {
  absl::StatusOr<v1::ReplicaSelector> found = FindSelector(list, target, home);
  // With none of its own, the project here must not get another project's replicas.
  const bool foreign = found.ok() && !home.empty() && found->project() != home;
  if (!foreign && !absl::IsNotFound(found.status())) return found;
  UC_ASSIGN_OR_RETURN(const auto services, client->ListServices("", *cancellation));
  const size_t slash = target.find('/');
  const auto service = FindService(services, target.substr(0, slash), home);
  if (!service.ok()) return found;
  if (slash != std::string::npos) {
    return FindSelector(list, service->service() + "." + service->project() + target.substr(slash));
  }
  v1::ReplicaSelector selector;
  selector.set_project(service->project());
  selector.set_service(service->service());
  return selector;
}

}  // namespace uc::cli

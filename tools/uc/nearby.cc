#include "tools/uc/nearby.h"

#include <algorithm>

#include "base/status.h"
#include "tools/uc/project_files.h"

namespace uc::cli {
namespace {

bool HasTarget(const ComposeProject& project, const std::string& target) {
  const std::string name = target.substr(0, target.find('/'));
  std::vector<std::string> services = project.inactive;
  for (const v1::ServiceSpec& spec : project.deployment.services()) services.push_back(spec.name());
  return std::ranges::any_of(services, [&](const std::string& service) {
    return name == service || name == service + "." + project.deployment.project();
  });
}

}  // namespace

absl::StatusOr<Nearby> Nearby::Find(Session& session, const std::vector<std::string>& targets) {
  const absl::StatusOr<ComposeProject> here = LoadProject(session, {}, /*outline_only=*/true);
  const bool at_home = here.ok() && std::ranges::any_of(targets, [&](const std::string& target) {
                         return HasTarget(*here, target);
                       });
  Nearby nearby = {.cancellation = &session.cancellation(),
                   .home = at_home ? here->deployment.project() : ""};
  UC_ASSIGN_OR_RETURN(nearby.client, session.Connect(at_home ? here->context : ""));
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

#include "tools/uc/commands/project/history_target.h"

#include "tools/uc/framework/project_files.h"

namespace uc::cli {

void DeclareProject(Syntax command, HistoryTarget& target) {
  command.Name("--project-name", "NAME", target.project, "The project (default: the one here)");
}

absl::StatusOr<v1::HistoryRequest> LocateHistory(Session& session, const HistoryTarget& target) {
  v1::HistoryRequest request;
  request.set_project(target.project);
  request.set_service(target.service);
  if (target.project.empty() && target.service.empty()) {
    // Unreadable files are an error, because a guess could act on the wrong project.
    UC_ASSIGN_OR_RETURN(
        *request.mutable_project(),
        Annotate(LocalProjectName(session),
                 "give --project-name, because the Compose files here cannot be read"));
  }
  UC_ASSIGN_OR_RETURN(const ProjectConnection connected,
                      ConnectForProject(session, request.project(), {target.service}));
  request.set_preferred_project(connected.local_project);
  return request;
}

}  // namespace uc::cli

// `uc ls` lists services.
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/service_view.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunServiceLs(Session& session, const std::string& project) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, project));
  UC_ASSIGN_OR_RETURN(const auto list, client->ListServices(project, session.cancellation()));
  session.Print(ArrayOf(list.services(), ServiceJson), FormatServices(list, session.OutStyle()));
  session.Report(list.notices());
  return kDone;
}

}  // namespace

void DeclareServiceLs(Syntax parent) {
  auto [command, project] = parent.Command("ls", "List services", RunServiceLs);
  command.Examples({"uc ls", "uc ls --project-name shop -o json"});
  command.Name("--project-name", "NAME", project, "Only this project's");
  command.Format();
}

}  // namespace uc::cli

// `uc ls` lists services.
#include "resolver/port_syntax.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/service_view.h"

namespace uc::cli {
namespace {

struct ServiceLsFlags {
  std::string project;
};

Table ServiceRows(const v1::ListServicesResponse& list) {
  Table rows = {{"PROJECT", "SERVICE", "MODE", "READY", "REVISION", "IMAGE", "ENDPOINTS"}};
  for (const auto& entry : list.services()) {
    std::vector<std::string> endpoints;
    for (const v1::PortSpec& port : entry.ports()) {
      endpoints.push_back(IsHttp(port) ? UrlOf(port) : FormatPort(port));
    }
    rows.push_back({entry.project(), entry.service(),
                    EnumWord(v1::ServiceSpec::Mode_Name(entry.mode())), Readiness(entry),
                    RevisionText(entry), entry.image(), absl::StrJoin(endpoints, ", ")});
  }
  return rows;
}

absl::StatusOr<ExitCode> RunServiceLs(Session& session, const ServiceLsFlags& flags) {
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, flags.project));
  UC_ASSIGN_OR_RETURN(const auto list, client->ListServices(flags.project, session.cancellation()));
  session.PrintTable(ArrayOf(list.services(), ServiceJson), ServiceRows(list), {"MODE", "IMAGE"});
  session.Report(list.notices());
  return kDone;
}

}  // namespace

void DeclareServiceLs(Syntax parent) {
  auto [command, flags] = parent.Command("ls", "List services", RunServiceLs);
  command.Examples({"uc ls", "uc ls --project-name shop -o json"});
  command.Name("--project-name", "NAME", flags.project, "Only this project's");
  command.Format();
}

}  // namespace uc::cli

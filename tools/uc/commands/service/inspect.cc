// `uc inspect` shows one service's settings, URLs and replicas.
#include "client/services.h"
#include "resolver/port_syntax.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/service_view.h"

namespace uc::cli {
namespace {

struct ServiceInspectFlags {
  std::string service;
  std::string project;
};

std::string DescribeService(const v1::ServiceDetails& details, const Style& style) {
  const v1::ListServicesResponse::Entry& service = details.service();
  std::string text;
  const auto add = [&](absl::string_view label, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&text, PadRight(label, 10), Printable(value), "\n");
  };
  add("Service:", service.service());
  add("Project:", service.project());
  add("Revision:", RevisionText(service));
  add("Mode:", EnumWord(service.mode()));
  add("Ready:", Readiness(service));
  add("Image:", service.image());
  for (const v1::PortSpec& port : service.ports())
    IsHttp(port) ? add("URL:", UrlOf(port)) : add("Port:", FormatPort(port));

  absl::StrAppend(&text, "\n", style.Paint(Color::kBold, "Settings:"), "\n");
  for (const v1::ServiceDetails::Setting& setting : details.settings())
    absl::StrAppend(&text, "  ", Printable(setting.field()), ": ", Printable(setting.value()),
                    "\n");
  v1::ListReplicasResponse replicas;
  *replicas.mutable_replicas() = details.replicas();
  if (!replicas.replicas().empty()) absl::StrAppend(&text, "\n", FormatReplicas(replicas, style));
  return text;
}

Json ServiceDetailsJson(const v1::ServiceDetails& details) {
  Json service = ServiceJson(details.service());
  Json& settings = service["settings"] = Json::object();
  for (const auto& setting : details.settings()) settings[setting.field()] = setting.value();
  service["replicas"] = ArrayOf(details.replicas(), ReplicaJson);
  return service;
}

absl::StatusOr<ExitCode> RunServiceInspect(Session& session, const ServiceInspectFlags& flags) {
  UC_ASSIGN_OR_RETURN(const auto services, FindServices(session, flags.project, {flags.service}));
  const auto& entry = services.front();
  UC_ASSIGN_OR_RETURN(
      const v1::ServiceDetails details,
      Services(session.client()).Inspect(entry.project(), entry.service(), session.cancellation()));
  session.Print(ServiceDetailsJson(details), DescribeService(details, session.OutStyle()));
  session.Report(details.notices());
  return kDone;
}

}  // namespace

void DeclareServiceInspect(Syntax parent) {
  auto [command, flags] =
      parent.Command("inspect", "Show a service's settings, URLs and replicas", RunServiceInspect);
  command.Examples({"uc inspect web", "uc inspect web.shop -o json"});
  command.Name("SERVICE", "", flags.service, "NAME or NAME.PROJECT").Required();
  command.Name("--project-name", "PROJECT", flags.project, "Its project");
  command.Format();
}

}  // namespace uc::cli

// `uc maintenance on` shows a page in place of a service's sites, and `off` serves them again.
#include "base/text_file.h"
#include "client/maintenance_pages.h"
#include "resolver/http_options.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct MaintenanceFlags {
  std::string service;
  std::string project;
  std::string page;
  Words allow;
};

absl::StatusOr<v1::MaintenancePage> PageFor(const Session& session, const MaintenanceFlags& flags) {
  v1::MaintenancePage page;
  page.mutable_allow()->Add(flags.allow.begin(), flags.allow.end());
  UC_RETURN_IF_ERROR(ValidateAllowList("--allow", page.allow()));
  if (flags.page.empty()) return page;
  UC_ASSIGN_OR_RETURN(*page.mutable_html(),
                      Annotate(ReadTextFile(session.PathOf(flags.page)), "--page"));
  if (page.html().empty())
    return absl::InvalidArgumentError(flags.page +
                                      " is empty; for uc's own page, leave --page out");
  UC_RETURN_IF_ERROR(Annotate(ValidateMaintenancePage(page.html()), flags.page));
  return page;
}

ExitCode ShowMaintenance(Session& session, const v1::SetMaintenancePageResponse& response, bool on,
                         const std::string& what) {
  session.Print({{"project", response.project()},
                 {"service", response.service()},
                 {"maintenance", on},
                 {"changed", response.changed()},
                 {"warnings", ArrayOf(response.warnings())}},
                absl::StrCat(Printable(response.service()), ".", Printable(response.project()), " ",
                             what, ".\n"));
  for (const std::string& warning : response.warnings()) session.Warn(warning);
  return kDone;
}

absl::StatusOr<ExitCode> RunMaintenanceOn(Session& session, const MaintenanceFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::MaintenancePage page, PageFor(session, flags));
  UC_ASSIGN_OR_RETURN(const auto found, FindServices(session, flags.project, {flags.service}));
  UC_ASSIGN_OR_RETURN(
      const auto response,
      MaintenancePages(session.client())
          .TurnOn(found.front().project(), found.front().service(), page, session.cancellation()));
  return ShowMaintenance(
      session, response, /*on=*/true,
      absl::StrCat(response.changed() ? "is" : "is already", " under maintenance",
                   flags.allow.empty() ? "" : ", except for ", absl::StrJoin(flags.allow, ", ")));
}

absl::StatusOr<ExitCode> RunMaintenanceOff(Session& session, const MaintenanceFlags& flags) {
  UC_ASSIGN_OR_RETURN(const auto found, FindServices(session, flags.project, {flags.service}));
  UC_ASSIGN_OR_RETURN(
      const auto response,
      MaintenancePages(session.client())
          .TurnOff(found.front().project(), found.front().service(), session.cancellation()));
  return ShowMaintenance(
      session, response, /*on=*/false,
      response.changed() ? "is no longer under maintenance" : "is not under maintenance");
}

void DeclareMaintenanceTarget(Syntax command, MaintenanceFlags& flags) {
  command.Name("SERVICE", "", flags.service, "NAME or NAME.PROJECT").Required();
  command.Name("--project-name", "PROJECT", flags.project, "Its project");
  command.Format();
}

}  // namespace

void DeclareMaintenanceOn(Syntax parent) {
  auto [command, flags] =
      parent.Command("on", "Answer a service's sites with a page and status 503", RunMaintenanceOn);
  command.Examples(
      {"uc maintenance on web", "uc maintenance on web --page back-soon.html --allow 203.0.113.7"});
  DeclareMaintenanceTarget(command, flags);
  command.Name("--page", "FILE", flags.page, "The HTML to show, in place of uc's own page");
  command.List("--allow", "CIDR", flags.allow, "These addresses still reach the service");
}

void DeclareMaintenanceOff(Syntax parent) {
  auto [command, flags] = parent.Command("off", "Serve a service's sites again", RunMaintenanceOff);
  command.Examples({"uc maintenance off web"});
  DeclareMaintenanceTarget(command, flags);
}

}  // namespace uc::cli

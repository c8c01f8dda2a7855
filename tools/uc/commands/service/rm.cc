// `uc rm` removes services, with one rollout for each of their projects.
#include "client/replica_choice.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct ServiceRmFlags {
  std::vector<std::string> services;
};

absl::StatusOr<std::vector<v1::Deployment>> Removals(const v1::ListServicesResponse& list,
                                                     const std::vector<std::string>& names,
                                                     const std::string& local_project) {
  std::map<std::string, std::set<std::string>> by_project;
  for (const std::string& name : names) {
    UC_ASSIGN_OR_RETURN(const auto entry, FindService(list, name, local_project));
    by_project[entry.project()].insert(entry.service());
  }
  std::vector<v1::Deployment> removals;
  for (const auto& [project, services] : by_project) {
    v1::Deployment& removal = removals.emplace_back();
    removal.set_project(project);
    removal.mutable_author()->set_command("rm");
    removal.mutable_remove()->Add(services.begin(), services.end());
  }
  return removals;
}

absl::StatusOr<ExitCode> RunServiceRm(Session& session, const ServiceRmFlags& flags) {
  UC_ASSIGN_OR_RETURN(const ProjectConnection connected,
                      ConnectForProject(session, "", flags.services));
  UC_ASSIGN_OR_RETURN(const auto list, connected.client->ListServices("", session.cancellation()));
  UC_ASSIGN_OR_RETURN(const auto removals, Removals(list, flags.services, connected.local_project));
  if (session.json() && removals.size() > 1) {
    return absl::InvalidArgumentError(
        "--format json prints one plan, so it takes the services of one project at a time");
  }
  bool changed = false;
  for (const v1::Deployment& removal : removals) {
    absl::StatusOr<ExitCode> code = Apply(session, removal);
    if (!code.ok() && changed) {
      session.Warn(absl::StrCat("only the projects before ", removal.project(),
                                " were changed: ", code.status().message()));
      return kUnfinished;
    }
    if (!code.ok() || *code != kDone) return code;
    changed = !session.flags().dry_run;
  }
  return kDone;
}

}  // namespace

void DeclareServiceRm(Syntax parent) {
  auto [command, flags] = parent.Command("rm", "Remove services", RunServiceRm);
  command.Examples({"uc rm web worker.shop"});
  command.Many("SERVICE", "", flags.services, "NAME or NAME.PROJECT").Required();
  command.RolloutFlags();
}

}  // namespace uc::cli

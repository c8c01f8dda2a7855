// `uc rm` removes services, with one rollout for each of their projects.
#include "client/replica_choice.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

std::vector<v1::Deployment> Removals(const std::vector<ServiceEntry>& entries) {
  std::map<std::string, std::set<std::string>> by_project;
  for (const ServiceEntry& entry : entries) by_project[entry.project()].insert(entry.service());
  std::vector<v1::Deployment> removals;
  for (const auto& [project, services] : by_project) {
    v1::Deployment& removal = removals.emplace_back();
    removal.set_project(project);
    removal.mutable_author()->set_command("rm");
    removal.mutable_remove()->Add(services.begin(), services.end());
  }
  return removals;
}

absl::StatusOr<ExitCode> RunServiceRm(Session& session, const Words& names) {
  UC_ASSIGN_OR_RETURN(const auto services, FindServices(session, "", names));
  const std::vector<v1::Deployment> removals = Removals(services);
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
  auto [command, names] = parent.Command("rm", "Remove services", RunServiceRm);
  command.Examples({"uc rm web worker.shop"});
  command.Many("SERVICE", "", names, "NAME or NAME.PROJECT").Required();
  command.RolloutFlags();
}

}  // namespace uc::cli

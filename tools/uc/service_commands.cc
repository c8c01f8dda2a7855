// deploy, run and rm: each works out a deployment, and applies it.
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/compose/compose.h"
#include "client/replica_choice.h"
#include "resolver/quote.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/run_spec.h"

namespace uc::cli {
namespace {

using ServiceEntry = v1::ListServicesResponse::Entry;

absl::StatusOr<std::vector<v1::Deployment>> Removals(const v1::ListServicesResponse& list,
                                                     const std::vector<std::string>& names,
                                                     const std::string& home) {
  std::map<std::string, std::set<std::string>> by_project;
  for (const std::string& name : names) {
    UC_ASSIGN_OR_RETURN(const ServiceEntry entry, FindService(list, name, home));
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

}  // namespace

absl::StatusOr<ExitCode> Execute(Session& session, const DeployCommand& command) {
  UC_ASSIGN_OR_RETURN(ComposeProject project, LoadProject(session, command));
  project.deployment.set_recreate(command.recreate);
  if (!command.on_conflict.empty()) {
    project.deployment.set_on_conflict(command.on_conflict == "keep"
                                           ? v1::LocalPath::ON_CONFLICT_KEEP
                                           : v1::LocalPath::ON_CONFLICT_OVERWRITE);
  }
  if (command.remove_orphans) project.deployment.set_remove_orphans(true);
  project.deployment.mutable_shared_volumes()->Add(command.shared_volumes.begin(),
                                                   command.shared_volumes.end());
  return ApplyProject(session, std::move(project), command);
}

absl::StatusOr<ExitCode> Execute(Session& session, const RunCommand& command) {
  v1::Deployment deployment;
  deployment.set_project(command.project);
  deployment.set_create_only(true);
  deployment.mutable_author()->set_command("run");
  deployment.mutable_shared_volumes()->Add(command.shared_volumes.begin(),
                                           command.shared_volumes.end());
  std::vector<std::string> warnings;
  UC_ASSIGN_OR_RETURN(*deployment.add_services(),
                      SpecOf(command, session.console().environment, warnings));
  if (!command.caddyfile.empty()) {
    UC_ASSIGN_OR_RETURN(*deployment.mutable_services(0)->mutable_caddyfile(),
                        Annotate(ReadSnippet(session.PathOf(command.caddyfile)), "--caddyfile"));
  }
  for (const std::string& warning : warnings) session.Warn(warning);
  return Apply(session, deployment);
}

absl::StatusOr<ExitCode> Execute(Session& session, const RemoveCommand& command) {
  UC_ASSIGN_OR_RETURN(const Connected connected, ConnectFromHere(session, "", command.services));
  UC_ASSIGN_OR_RETURN(const auto list, connected.client->ListServices("", session.cancellation()));
  UC_ASSIGN_OR_RETURN(const auto removals, Removals(list, command.services, connected.home));
  if (session.flags().json && removals.size() > 1) {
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

}  // namespace uc::cli

// `uc deploy` makes the cluster run what the Compose files describe.
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands/project/pull_flag.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct DeployFlags {
  ComposeOptions compose;
  DockerBuildFlags build;
  std::string pull = "false";
  bool recreate = false;
  bool remove_orphans = false;
  std::string on_conflict;
  Words shared_volumes;
};

absl::StatusOr<ExitCode> RunDeploy(Session& session, const DeployFlags& flags) {
  UC_ASSIGN_OR_RETURN(ComposeOptions compose, WithConsoleInput(session, flags.compose));
  UC_ASSIGN_OR_RETURN(const PullChoice choice, TakePullChoice(flags.pull, compose));
  UC_ASSIGN_OR_RETURN(ComposeProject project, LoadCompose(compose));
  const bool pull = ApplyPullChoice(choice, project);
  project.deployment.set_recreate(flags.recreate);
  if (!flags.on_conflict.empty()) {
    project.deployment.set_on_conflict(flags.on_conflict == "keep"
                                           ? v1::LocalPath::ON_CONFLICT_KEEP
                                           : v1::LocalPath::ON_CONFLICT_OVERWRITE);
  }
  if (flags.remove_orphans) project.deployment.set_remove_orphans(true);
  project.deployment.mutable_shared_volumes()->Add(flags.shared_volumes.begin(),
                                                   flags.shared_volumes.end());
  return ApplyProject(session, std::move(project), pull, flags.build);
}

}  // namespace

void DeclareDeploy(Syntax parent) {
  auto [command, flags] = parent.Command("deploy", "Deploy a Compose project", RunDeploy);
  command.Examples({"uc deploy", "uc deploy --dry-run web",
                    "uc deploy -y -f compose.yaml -f compose.prod.yaml"});
  command.Many("SERVICE", "", flags.compose.services, "Deploy only these")
      .Completes(NameKind::kComposeService);
  DeclareComposeFlags(command, flags.compose);
  DeclareBuildFlags(command, flags.build);
  command.Flag("--build-pull", flags.build.pull, "Pull newer base images for the builds");
  command.Flag("--no-build", flags.build.no_build, "Use the images that were built before");
  command.Flag("--pull", flags.pull,
               "Ask the registries again; or always, missing, never or policy");
  command.Flag("--recreate", flags.recreate, "Replace the containers even if nothing has changed");
  command.Choice("--on-conflict", {"overwrite", "keep"}, flags.on_conflict,
                 "Settle local edits to files that a container has changed too");
  command.Flag("--remove-orphans", flags.remove_orphans, "Remove services that have left the file");
  DeclareShareVolume(command, flags.shared_volumes);
  command.SkipHealth();
  command.RolloutFlags();
}

}  // namespace uc::cli

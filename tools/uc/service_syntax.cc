// The flags of the commands that deploy, list and remove services.
#include "tools/uc/commands.h"
#include "tools/uc/framework/syntax.h"

namespace uc::cli {
namespace {

void AddShareVolume(Syntax app, Words& volumes) {
  app.List("--share-volume", "VOLUME", volumes,
           "Mount this though it holds another project's data");
}

void AddRun(Syntax parent) {
  auto [app, run] = parent.Command<RunCommand>("run", "Run an image as a new service");
  app.Examples(
      {"uc run -n web -p app.example.com:80/https nginx",
       "uc run -n db -v pgdata:/var/lib/postgresql/data -e POSTGRES_PASSWORD postgres:17"});
  app.FirstAndRest("IMAGE", run.image, run.command);
  app.Name("-n,--name", "NAME", run.name, "The service's name (default: from the image)");
  app.Name("--project-name", "NAME", run.project, "Its project (default: default)");
  app.List("-p,--publish", "PORT", run.ports,
           "[HOSTNAME:]PORT/http[s], or [IP:]HOST_PORT:PORT[/udp][@host]")
      .Commas();
  app.List("-e,--env", "VAR[=VALUE]", run.environment, "VAR alone takes its value from here");
  app.List("-v,--volume", "[SOURCE:]PATH[:ro]", run.volumes,
           "A volume's name, or a path on the machine");
  AddShareVolume(app, run.shared_volumes);
  app.Name("--caddyfile", "FILE", run.caddyfile, "A Caddyfile snippet for the service");
  app.List("-m,--machine", "NAME", run.machines, "Run only on these").Commas();
  app.Text("-u,--user", "USER[:GROUP]", run.user, "The container's user");
  app.Choice("--mode", {"replicated", "global"}, run.mode, "global is one on each machine");
  app.Number("--replicas", run.replicas, "How many containers (default 1)");
  app.Choice("--pull", {"always", "missing", "never"}, run.pull_policy,
             "When to ask the registry (default missing)");
  app.Text("--cpu", "CORES", run.cpus, "A limit such as 0.5");
  app.Text("--memory", "SIZE", run.memory, "A limit such as 512m");
  app.Text("--shm-size", "SIZE", run.shm_size, "The size of /dev/shm");
  app.List("--ulimit", "TYPE=SOFT[:HARD]", run.ulimits, "Such as nofile=4096").Commas();
  app.Text("--entrypoint", "PROGRAM", run.entrypoint, "In place of the image's; \"\" for none");
  app.Flag("--privileged", run.privileged, "Give it all of the machine's powers");
  app.SkipHealth();
  app.RolloutFlags();
}

}  // namespace

void DeclareDeploy(Syntax parent) {
  auto [app, deploy] = parent.Command<DeployCommand>("deploy", "Deploy a Compose project");
  app.Examples({"uc deploy", "uc deploy --dry-run web",
                "uc deploy -y -f compose.yaml -f compose.prod.yaml"});
  app.Many("SERVICE", "", deploy.services, "Deploy only these");
  DeclareSourceFlags(app, deploy);
  app.Flag("--build-pull", deploy.build.pull, "Pull newer base images for the builds");
  app.Flag("--no-build", deploy.no_build, "Use the images that were built before");
  app.Flag("--pull", deploy.pull, "Drop the pins, and ask the registries again");
  app.Flag("--recreate", deploy.recreate, "Replace the containers even if nothing has changed");
  app.Choice("--on-conflict", {"overwrite", "keep"}, deploy.on_conflict,
             "Settle local edits to files that a container has changed too");
  app.Flag("--remove-orphans", deploy.remove_orphans, "Remove services that have left the file");
  AddShareVolume(app, deploy.shared_volumes);
  app.SkipHealth();
  app.RolloutFlags();
}

void DeclareSourceFlags(Syntax app, DeployCommand& command) {
  app.List("-f,--file", "FILE", command.files, "A Compose file, or - for stdin");
  app.List("-p,--profile", "NAME", command.profiles, "Enable a profile").Commas();
  app.List("--env-file", "FILE", command.env_files, "Read variables from this, not .env");
  app.Name("--project-name", "NAME", command.project, "The project's name");
  app.List("--build-arg", "NAME[=VALUE]", command.build.args,
           "For every build; NAME alone takes its value from here");
  app.Flag("--no-cache", command.build.no_cache, "Build without Docker's cache");
}

void DeclareServiceCommands(Syntax parent) {
  AddRun(parent);
  DeclareLogs(parent);
  DeclareExec(parent);

  auto [ls, services] = parent.Command<ListServicesCommand>("ls", "List services");
  ls.Examples({"uc ls", "uc ls --project-name shop -o json"});
  ls.Name("--project-name", "NAME", services.project, "Only this project's");
  ls.Format();

  auto [ps, replicas] = parent.Command<ListReplicasCommand>("ps", "List replicas");
  ps.Examples({"uc ps", "uc ps --sort machine"});
  ps.Name("--project-name", "NAME", replicas.project, "Only this project's");
  ps.Choice("-s,--sort", {"service", "machine", "health"}, replicas.sort, "The order");
  ps.Flag("-a,--all", replicas.all, "Also those kept only for their output");
  ps.Format();

  DeclareLifecycleCommands(parent);

  auto [rm, remove] = parent.Command<RemoveCommand>("rm", "Remove services");
  rm.Examples({"uc rm web worker.shop"});
  rm.Many("SERVICE", "", remove.services, "NAME or NAME.PROJECT").Required();
  rm.RolloutFlags();
}

}  // namespace uc::cli

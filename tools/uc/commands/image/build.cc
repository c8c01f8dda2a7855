// `uc build` builds the images of a Compose project, and can push them.
#include "client/compose/build_spec.h"
#include "resolver/platforms.h"
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/commands/image/distribute.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct BuildFlags {
  ComposeOptions compose;
  DockerBuildFlags build;
  bool check = false;
  bool deps = false;
  bool push = false;
  bool push_registry = false;
  Words machines;
};

// Returns the machines of --machine, or else those to which the service is restricted.
Words MachinesFor(const BuildFlags& flags, const ComposeProject& project,
                  const std::string& service) {
  for (const v1::ServiceSpec& spec : project.deployment.services()) {
    if (!flags.machines.empty() || spec.name() != service) continue;
    return {spec.placement().machines().begin(), spec.placement().machines().end()};
  }
  return flags.machines;
}

// Removes the machines that are known to have another platform.
void KeepMachinesOf(const std::string& platform, const BuildOptions& options, Words& machines) {
  std::erase_if(machines, [&](const std::string& name) {
    const auto known = options.machine_platforms.find(name);
    return known != options.machine_platforms.end() && !PlatformsMatch(known->second, platform);
  });
}

absl::StatusOr<BuildOptions> OptionsFor(Session& session, const BuildFlags& flags,
                                        const ComposeProject& project) {
  DockerBuildFlags docker = flags.build;
  // What a check prints is its result.
  docker.show_output = docker.show_output || flags.check;
  UC_ASSIGN_OR_RETURN(BuildOptions options, OptionsOf(session, docker));
  if (flags.check) options.mode = BuildOptions::Mode::kCheck;
  const Words& named = flags.compose.services;
  for (const auto& [service, build] : project.builds) {
    if (!named.empty() && !flags.deps && std::ranges::count(named, service) == 0) {
      options.skip.insert(service);
    }
  }
  if (options.skip.size() == project.builds.size()) session.Warn("there is no service to build");
  if (!flags.push) return options;
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect(project.context));
  UC_ASSIGN_OR_RETURN(options.machine_platforms,
                      Projects(*client).MachinePlatforms(flags.machines, session.cancellation()));
  return options;
}

absl::StatusOr<ExitCode> RunBuild(Session& session, const BuildFlags& flags) {
  if (!flags.machines.empty() && !flags.push) {
    return absl::InvalidArgumentError(
        "--machine says where --push sends the images: pass that too");
  }
  // A push needs the whole project, because an outline does not say where the services run.
  UC_ASSIGN_OR_RETURN(const ComposeProject project, flags.push
                                                        ? LoadProject(session, flags.compose)
                                                        : LoadOutline(session, flags.compose));
  for (const std::string& warning : project.warnings) session.Warn(warning);
  UC_ASSIGN_OR_RETURN(const BuildOptions options, OptionsFor(session, flags, project));
  const LocalDocker docker = DockerOf(session);
  UC_ASSIGN_OR_RETURN(const ServiceImages images, BuildImages(docker, project, options));
  Json results = Json::array();
  for (const auto& [service, built] : images) {
    if (!built.image || options.skip.contains(service)) continue;
    if (flags.push_registry) {
      UC_RETURN_IF_ERROR(docker.PushToRegistry(built.image->name));
      for (const std::string& tag : project.builds.at(service).tags)
        UC_RETURN_IF_ERROR(docker.PushToRegistry(tag));
    }
    for (const OwnImage& image : built.AllPlatforms()) {
      Json push;
      if (flags.push) {
        Words machines = MachinesFor(flags, project, service);
        if (!built.other_platforms.empty()) KeepMachinesOf(image.platform, options, machines);
        UC_ASSIGN_OR_RETURN(push, PushAndDistribute(session, built, image, machines));
      } else if (!session.json()) {
        session.out() << "Built " << Printable(image.name) << "\n";
      }
      results.push_back(ImageJson(image, std::move(push)));
      results.back()["service"] = service;
    }
  }
  session.PrintJson(results);
  return kDone;
}

}  // namespace

void DeclareBuild(Syntax parent) {
  auto [command, flags] =
      parent.Command("build", "Build the images of a Compose project", RunBuild);
  command.Examples({"uc build", "uc build --push --build-arg VERSION=2 web"});
  command.Many("SERVICE", "", flags.compose.services, "Build only these")
      .Completes(NameKind::kComposeService);
  DeclareComposeFlags(command, flags.compose);
  DeclareBuildFlags(command, flags.build);
  command.Flag("--pull", flags.build.pull, "Pull newer base images");
  command.Flag("--deps", flags.deps, "Also build what those services depend on");
  const Option push = command.Flag("--push", flags.push, "Send the images to the machines");
  const Option registry =
      command.Flag("--push-registry", flags.push_registry, "Send the images to their registries");
  command.Flag("--check", flags.check, "Only check the Dockerfiles")
      .Excludes(push)
      .Excludes(registry);
  command.MachineFilter(flags.machines);
  command.Format();
}

}  // namespace uc::cli

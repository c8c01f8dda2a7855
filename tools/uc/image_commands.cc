// build, image push and image ls.
#include <algorithm>
#include <map>
#include <ostream>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/bytes.h"
#include "base/status.h"
#include "proto/convert.h"
#include "resolver/image_reference.h"
#include "resolver/platforms.h"
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/commands.h"
#include "tools/uc/output/json.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

struct BuildCommand {
  // Only its choice of files and services, and its flags for building.
  DeployCommand source;
  bool check = false;
  bool deps = false;
  bool push = false;
  bool push_registry = false;
  Words machines;
};

struct PushCommand {
  std::string image;
  std::string platform;
  Words machines;
};

struct ListImagesCommand {
  std::string name;
  Words machines;
};

void ShowPush(Session& session, const OwnImage& image, const PushProgress& sent,
              const Words& holders, const v1::DistributeResponse& spread) {
  std::string text = absl::StrCat(
      image.name, "@", image.digest, " is on ", absl::StrJoin(holders, ", "), "; ",
      sent.total_bytes == 0 ? "nothing" : FormatBytes(sent.total_bytes), " had to be sent.");
  session.console().out << session.OutStyle().Show(text) << "\n";
  if (spread.services().empty()) return;
  session.console().out << "The next deploy uses it for "
                        << Printable(absl::StrJoin(spread.services(), ", ")) << ".\n";
}

// A machine that was not asked for by name can get the image later, when a replica needs it.
absl::StatusOr<Json> PushAndSpread(Session& session, const OwnImage& image, const Words& machines) {
  UC_ASSIGN_OR_RETURN(const PushProgress sent, Push(session, image, /*tag=*/false));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::DistributeRequest request;
  request.set_image(absl::StrCat(image.name, "@", image.digest));
  request.set_platform(image.platform);
  request.mutable_machines()->Add(machines.begin(), machines.end());
  UC_ASSIGN_OR_RETURN(const auto spread, client->Distribute(request, session.cancellation()));

  Words holders;
  Words failures;
  for (const auto& entry : spread.machines()) {
    const bool took = FromProto(entry.status()).ok();
    (took ? holders : failures)
        .push_back(absl::StrCat(entry.machine(), took ? "" : ": ", entry.status().message()));
  }
  if (!session.flags().json && !holders.empty()) ShowPush(session, image, sent, holders, spread);
  if (!failures.empty()) {
    const std::string message =
        absl::StrCat(image.name, " did not reach ", absl::StrJoin(failures, "; "));
    if (holders.empty() || !machines.empty()) return absl::UnavailableError(message);
    session.Warn(message);
  }
  return Json{{"sent_bytes", sent.total_bytes},
              {"sent_layers", sent.layers},
              {"machines", holders},
              {"services", ArrayOf(spread.services())}};
}

Json Describe(const OwnImage& image, Json push) {
  return {{"image", image.name},
          {"digest", image.digest},
          {"platform", image.platform},
          {"layers", image.layers.size()},
          {"push", std::move(push)}};
}

absl::StatusOr<ExitCode> Execute(Session& session, const PushCommand& command) {
  UC_ASSIGN_OR_RETURN(ImageReference name, ImageReference::Parse(command.image));
  if (!name.digest.empty()) {
    return absl::InvalidArgumentError("an image is pushed by its name and tag, without a digest");
  }
  if (name.tag.empty()) name.tag = "latest";
  UC_ASSIGN_OR_RETURN(const OwnImage image,
                      DockerOf(session).Find(name.ToString(), command.platform));
  BuildOptions known;
  UC_RETURN_IF_ERROR(LookUpMachines(session, command.machines, known));
  std::set<std::string> platforms;
  for (const auto& [machine, platform] : known.machine_platforms) platforms.insert(platform);
  if (!AnyPlatformMatches(platforms, image.platform)) {
    return absl::FailedPreconditionError(absl::StrCat(image.name, " is for ", image.platform,
                                                      ", and the machines are ",
                                                      absl::StrJoin(platforms, ", ")));
  }
  UC_ASSIGN_OR_RETURN(Json push, PushAndSpread(session, image, command.machines));
  if (session.flags().json) session.console().out << JsonText(Describe(image, std::move(push)));
  return kDone;
}

absl::Status PushToRegistry(Session& session, const OwnImage& image, const BuildSpec& build) {
  const LocalDocker docker = DockerOf(session);
  UC_RETURN_IF_ERROR(docker.PushToRegistry(image.name));
  for (const std::string& tag : build.tags) UC_RETURN_IF_ERROR(docker.PushToRegistry(tag));
  return absl::OkStatus();
}

// Those of -m, or else the service's own.
Words MachinesFor(const BuildCommand& command, const ComposeProject& project,
                  const std::string& service) {
  for (const v1::ServiceSpec& spec : project.deployment.services()) {
    if (!command.machines.empty() || spec.name() != service) continue;
    return {spec.placement().machines().begin(), spec.placement().machines().end()};
  }
  return command.machines;
}

absl::StatusOr<BuildOptions> OptionsFor(Session& session, const BuildCommand& command,
                                        const ComposeProject& project) {
  UC_ASSIGN_OR_RETURN(BuildOptions options, OptionsOf(session, command.source.build));
  if (command.check) options.mode = BuildOptions::Mode::kCheck;
  const Words& named = command.source.services;
  for (const auto& [service, build] : project.builds) {
    if (!named.empty() && !command.deps && std::count(named.begin(), named.end(), service) == 0) {
      options.skip.insert(service);
    }
  }
  if (options.skip.size() == project.builds.size()) session.Warn("there is no service to build");
  if (!command.push) return options;
  UC_RETURN_IF_ERROR(session.Connect(project.context).status());
  UC_RETURN_IF_ERROR(LookUpMachines(session, command.machines, options));
  return options;
}

absl::StatusOr<ExitCode> Execute(Session& session, const BuildCommand& command) {
  if (!command.machines.empty() && !command.push) {
    return absl::InvalidArgumentError(
        "--machine says where --push sends the images: pass that too");
  }
  // An outline does not say where the services run.
  UC_ASSIGN_OR_RETURN(const ComposeProject project,
                      LoadProject(session, command.source, /*outline_only=*/!command.push));
  for (const std::string& warning : project.warnings) session.Warn(warning);
  UC_ASSIGN_OR_RETURN(const BuildOptions options, OptionsFor(session, command, project));
  UC_ASSIGN_OR_RETURN(const ServiceImages images, BuildImages(DockerOf(session), project, options));
  Json results = Json::array();
  for (const auto& [service, built] : images) {
    if (!built.image || options.skip.contains(service)) continue;
    const OwnImage& image = *built.image;
    Json push;
    if (command.push_registry) {
      UC_RETURN_IF_ERROR(PushToRegistry(session, image, project.builds.at(service)));
    }
    if (command.push) {
      UC_ASSIGN_OR_RETURN(push,
                          PushAndSpread(session, image, MachinesFor(command, project, service)));
    } else if (!session.flags().json) {
      session.console().out << "Built " << Printable(image.name) << "\n";
    }
    results.push_back(Describe(image, std::move(push)));
    results.back()["service"] = service;
  }
  if (session.flags().json) session.console().out << JsonText(results);
  return kDone;
}

// One image, on all the machines that hold it.
struct Listed {
  v1::ListImagesResponse::Entry facts;
  std::set<std::string> tags;
  std::set<std::string> digests;
  Words machines;
  Words used_on;

  // A copy may have none.
  Words Names() const {
    const std::set<std::string>& names = tags.empty() ? digests : tags;
    return {names.begin(), names.end()};
  }
};

std::vector<Listed> Gather(const std::vector<v1::MachineReply>& replies, const std::string& name) {
  std::map<std::string, Listed> by_id;
  for (const v1::MachineReply& reply : replies) {
    for (const auto& entry : reply.payload().list_images().images()) {
      Listed& image = by_id[entry.id()];
      image.facts = entry;
      for (const std::string& tag : entry.tags()) {
        if (!absl::StartsWith(tag, kCopiesRepository)) image.tags.insert(tag);
      }
      for (const std::string& digest : entry.repo_digests()) {
        if (!absl::StartsWith(digest, kCopiesRepository)) image.digests.insert(digest);
      }
      image.machines.push_back(reply.machine());
      if (entry.in_use()) image.used_on.push_back(reply.machine());
    }
  }
  const auto wanted = [&](const std::string& one) {
    return one == name || absl::StartsWith(one, name + ":") || absl::StartsWith(one, name + "@");
  };
  std::vector<Listed> images;
  for (const auto& [id, image] : by_id) {
    const Words names = image.Names();
    if (name.empty() || std::any_of(names.begin(), names.end(), wanted)) images.push_back(image);
  }
  std::stable_sort(images.begin(), images.end(), [](const Listed& a, const Listed& b) {
    return a.facts.created().seconds() > b.facts.created().seconds();
  });
  return images;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ListImagesCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::Query query;
  query.mutable_list_images();
  UC_ASSIGN_OR_RETURN(const auto replies,
                      client->Ask(command.machines, query, session.cancellation()));
  Json list = Json::array();
  std::vector<Words> rows = {
      {"IMAGE", "ID", "PLATFORM", "CREATED", "SIZE", "MACHINES", "IN USE ON"}};
  for (const Listed& image : Gather(replies, command.name)) {
    const auto& facts = image.facts;
    rows.push_back({absl::StrJoin(image.Names(), ", "), CopyTag(facts.id()).substr(0, 12),
                    facts.platform(), FormatAge(facts.created(), absl::Now()),
                    FormatBytes(facts.bytes()), absl::StrJoin(image.machines, ", "),
                    absl::StrJoin(image.used_on, ", ")});
    list.push_back({{"id", facts.id()},
                    {"tags", image.tags},
                    {"repo_digests", image.digests},
                    {"platform", facts.platform()},
                    {"created", FormatUtc(facts.created())},
                    {"bytes", facts.bytes()},
                    {"machines", image.machines},
                    {"in_use_on", image.used_on}});
  }
  if (session.flags().json) {
    session.console().out << JsonText(list);
  } else {
    session.console().out << FormatTable(rows, session.OutStyle()) << std::flush;
  }
  bool answered = false;
  for (const v1::MachineReply& reply : replies) {
    answered = answered || reply.has_payload();
    if (!reply.has_payload()) session.Warn(reply.machine() + ": " + reply.status().message());
  }
  return answered ? kDone : kFailed;
}

void AddList(Syntax parent, const std::string& name) {
  auto [app, list] = parent.Command<ListImagesCommand>(name, "List the images on the machines");
  app.Examples({"uc image ls", "uc images shop/web -m m1"});
  app.Name("NAME", "", list.name, "Only those of this name, or name and tag");
  app.MachineFilter(list.machines);
  app.Format();
}

void AddBuild(Syntax root) {
  auto [app, build] = root.Command<BuildCommand>("build", "Build the images of a Compose project");
  app.Examples({"uc build", "uc build --push --build-arg VERSION=2 web"});
  app.Many("SERVICE", "", build.source.services, "Build only these");
  DeclareSourceFlags(app, build.source);
  app.Flag("--pull", build.source.build.pull, "Pull newer base images");
  app.Flag("--deps", build.deps, "Also build what those services depend on");
  const Option push = app.Flag("--push", build.push, "Send the images to the machines");
  const Option registry =
      app.Flag("--push-registry", build.push_registry, "Send the images to their registries");
  app.Flag("--check", build.check, "Only check the Dockerfiles").Excludes(push).Excludes(registry);
  app.MachineFilter(build.machines);
  app.Format();
}

}  // namespace

void DeclareImageCommands(Syntax root) {
  AddBuild(root);
  Syntax group = root.Group("image", "Push images to the machines, and list them");
  AddList(group, "ls");
  AddList(root, "images");

  auto [app, push] =
      group.Command<PushCommand>("push", "Send an image of your Docker to the machines");
  app.Examples({"uc image push shop/web:2"});
  app.Text("IMAGE", "", push.image, "NAME[:TAG]").Required();
  app.Name("--platform", "OS/ARCH", push.platform, "Which, of an image that has several");
  app.MachineFilter(push.machines);
  app.Format();
}

}  // namespace uc::cli

#include "client/projects.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/deploy/file_pusher.h"
#include "client/deploy/local_user.h"
#include "client/deploy/new_warnings.h"
#include "client/deploy/retry.h"
#include "proto/convert.h"
#include "proto/project_files.h"
#include "resolver/platforms.h"
#include "resolver/quote.h"

namespace uc {
namespace {

// A stale plan is made again at once.
constexpr Backoff kPlanAgain = {.attempts = 5, .first = absl::ZeroDuration()};

void WarnOf(const DeployOptions& options, const std::string& message) {
  if (options.on_warning) options.on_warning(message);
}

void FillInAuthor(ComposeProject& project) {
  v1::Author& author = *project.deployment.mutable_author();
  if (author.user().empty()) author.set_user(LocalUser());
  if (author.command().empty()) author.set_command("deploy");
  if (project.folder.empty()) return;
  if (const std::optional<GitFacts> git = ReadGitFacts(project.folder)) {
    author.set_git_commit(git->sha);
    author.set_git_dirty(git->dirty);
  }
}

PlanOptions PlanOptionsFor(const DeployOptions& options) {
  PlanOptions planning = options.plan;
  // With one seed, a generated name is the same in every plan.
  if (!planning.seed) planning.seed = std::random_device()();
  if (options.dry_run) planning.wait = false;
  return planning;
}

// Builds the project's images, and pins its services to them.
absl::StatusOr<ServiceImages> BuildAndPin(Projects& projects, Client& client,
                                          const DeployOptions& options,
                                          const Cancellation& cancellation,
                                          ComposeProject& project) {
  if (project.builds.empty()) return ServiceImages();
  UC_ASSIGN_OR_RETURN(const v1::ListServicesResponse deployed,
                      client.ListServices(project.deployment.project(), cancellation));
  BuildOptions build = options.build;
  build.on_warning = [&](const std::string& message) {
    ReportNewWarnings(client, {message}, project.deployment, options.on_warning, cancellation)
        .IgnoreError();
  };
  UC_ASSIGN_OR_RETURN(build.machine_platforms, projects.MachinePlatforms({}, cancellation));
  std::map<std::string, std::string> pins;
  for (const auto& entry : deployed.services()) {
    if (entry.revision() != 0) pins[entry.service()] = entry.image();
  }
  for (const std::string& service : project.deployment.if_missing()) {
    if (pins.contains(service)) build.skip.insert(service);
  }
  UC_ASSIGN_OR_RETURN(ServiceImages images,
                      BuildImages(LocalDocker(options.docker, cancellation), project, build));
  for (const std::string& warning : UseImages(images, pins, project)) WarnOf(options, warning);
  return images;
}

// Has one of the machines take a pushed image, and tries the next if it cannot.
absl::Status GiveToOneMachine(Client& client, v1::DistributeRequest request,
                              const std::vector<v1::Machine>& machines,
                              const Cancellation& cancellation) {
  absl::Status first_failure;
  for (const v1::Machine& machine : machines) {
    request.clear_machines();
    request.add_machines(machine.id());
    UC_ASSIGN_OR_RETURN(const v1::DistributeResponse taken,
                        client.Distribute(request, cancellation));
    const absl::Status status = FromProto(taken.machines(0).status());
    if (status.ok()) return status;
    first_failure.Update(Annotate(status, machine.name()));
  }
  return first_failure;
}

// Pushes the image of each platform, and has one machine of that platform take it under the digest
// of the pin. The others then copy it from there.
absl::Status PushEachPlatform(Client& client, const ServiceImage& built,
                              const DeployOptions& options, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const v1::ListMachinesResponse list, client.ListMachines(cancellation));
  for (const OwnImage& image : built.AllPlatforms()) {
    std::vector<v1::Machine> takers;
    for (const auto& entry : list.machines()) {
      if (entry.up() && entry.machine().membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
          PlatformsMatch(image.platform, entry.machine().platform()))
        takers.push_back(entry.machine());
    }
    if (takers.empty()) {
      WarnOf(options, absl::StrCat("no ", image.platform, " machine is up to take ", image.name,
                                   "; deploy again when one is back"));
      continue;
    }
    UC_RETURN_IF_ERROR(Projects(client).Push(image, /*tag=*/false, options, cancellation).status());
    v1::DistributeRequest request = built.DistributionOf(image);
    request.set_keep_pins(true);
    UC_RETURN_IF_ERROR(
        Annotate(GiveToOneMachine(client, request, takers, cancellation), "pushing " + image.name));
  }
  return absl::OkStatus();
}

// Pushes the built images that a step of the plan uses, and those that the plan gives to a service
// with no replicas, which `uc scale` and `uc job run` need.
absl::Status PushForPlan(Client& client, const PlannedDeploy& planned, const ServiceImages& images,
                         const DeployOptions& options, const Cancellation& cancellation) {
  const v1::Plan& plan = planned.plan;
  std::vector<std::string> idle_images;
  for (const v1::ServiceSpec& spec : planned.deployment.services()) {
    const auto change =
        std::ranges::find(plan.services(), spec.name(), &v1::ServiceChange::service);
    if (change == plan.services().end() ||
        change->action() == v1::ServiceChange::ACTION_UNCHANGED || change->replicas() != 0 ||
        change->mode() != v1::ServiceSpec::MODE_REPLICATED)
      continue;
    idle_images.push_back(spec.container().image());
    for (const v1::Hook& step : spec.container().pre_start()) idle_images.push_back(step.image());
  }
  std::set<std::string> pushed;
  for (const auto& [service, built] : images) {
    if (!built.image) continue;
    const std::string digest = built.Digest();
    const auto needs = [&](const v1::Step& step) {
      return absl::EndsWith(step.image(), digest) || absl::EndsWith(step.replica().image(), digest);
    };
    const auto will_need = [&](const std::string& image) { return absl::EndsWith(image, digest); };
    if ((std::ranges::any_of(plan.steps(), needs) || std::ranges::any_of(idle_images, will_need)) &&
        pushed.insert(digest).second) {
      UC_RETURN_IF_ERROR(
          built.other_platforms.empty()
              ? Projects(client).Push(*built.image, /*tag=*/true, options, cancellation).status()
              : PushEachPlatform(client, built, options, cancellation));
    }
  }
  return absl::OkStatus();
}

// Plans the deployment, twice if the first plan needs listings to tell what is edited.
absl::StatusOr<PlannedDeploy> PlanWithListings(Client& client, FilePusher& files,
                                               const v1::Deployment& deployment,
                                               const PlanOptions& options,
                                               const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(PlannedDeploy planned, client.Plan(deployment, options, cancellation));
  if (planned.plan.missing_listings().empty()) return planned;
  UC_RETURN_IF_ERROR(files.PushListings(planned.plan));
  UC_ASSIGN_OR_RETURN(planned, client.Plan(deployment, options, cancellation));
  if (!planned.plan.missing_listings().empty())
    return Annotate(FilesNotHeldError(), "a local path");
  return planned;
}

// Lets the caller see the plan, and refuse it.
absl::Status AskCaller(const v1::Plan& plan, const DeployOptions& options) {
  if (options.on_plan) return options.on_plan(plan);
  for (const v1::Notice& notice : plan.notices()) {
    if (notice.level() != v1::Notice::LEVEL_WARNING) continue;
    WarnOf(options,
           absl::StrCat(notice.service(), notice.service().empty() ? "" : ": ", notice.message()));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Outcome> RollOut(Client& client, const PlannedDeploy& planned,
                                    const DeployOptions& options,
                                    const Cancellation& cancellation) {
  v1::Outcome outcome;
  if (planned.plan.steps().empty()) {
    outcome.set_result(v1::Outcome::RESULT_UNCHANGED);
    outcome.set_revision(planned.plan.revision());
    return outcome;
  }
  if (options.roll_out) return options.roll_out(planned);
  if (!options.detach) return client.Deploy(planned, options.on_event, cancellation);
  UC_ASSIGN_OR_RETURN(const v1::RolloutName rollout, client.DeployDetached(planned, cancellation));
  outcome.set_revision(rollout.revision());
  return outcome;
}

}  // namespace

bool Succeeded(const v1::Outcome& outcome) {
  return outcome.result() == v1::Outcome::RESULT_COMMITTED ||
         outcome.result() == v1::Outcome::RESULT_UNCHANGED;
}

absl::StatusOr<v1::Outcome> Projects::Deploy(ComposeProject project, const DeployOptions& options,
                                             const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(ReportNewWarnings(client_, project.warnings, project.deployment,
                                       options.on_warning, cancellation));
  FillInAuthor(project);
  UC_ASSIGN_OR_RETURN(const ServiceImages images,
                      BuildAndPin(*this, client_, options, cancellation, project));
  UC_RETURN_IF_ERROR(ResolveSecrets(project, cancellation, options.use_terminal));
  FilePusher files(client_, options, cancellation);
  UC_RETURN_IF_ERROR(files.Prepare(project));

  const PlanOptions planning = PlanOptionsFor(options);
  absl::StatusOr<v1::Outcome> outcome = v1::Outcome();
  bool stale = false;
  const auto attempt = [&]() -> absl::Status {
    stale = false;
    UC_ASSIGN_OR_RETURN(
        const PlannedDeploy planned,
        PlanWithListings(client_, files, project.deployment, planning, cancellation));
    UC_RETURN_IF_ERROR(AskCaller(planned.plan, options));
    if (options.dry_run) return absl::OkStatus();
    UC_RETURN_IF_ERROR(PushForPlan(client_, planned, images, options, cancellation));
    UC_RETURN_IF_ERROR(files.PushFor(planned));
    outcome = RollOut(client_, planned, options, cancellation);
    stale = absl::IsAborted(outcome.status()) && !RolloutMayGoOn(outcome.status());
    return outcome.status();
  };
  const auto is_stale = [&](const absl::Status&) { return stale; };
  const auto warn = [&](const absl::Status&, absl::Duration) {
    WarnOf(options, "the cluster changed after that plan was made; planning again");
  };
  const absl::Status status = Retry(attempt, {kPlanAgain, is_stale, warn}, cancellation);
  if (stale && absl::IsAborted(status)) {
    return Annotate(status, "the cluster keeps changing, so nothing was deployed");
  }
  UC_RETURN_IF_ERROR(status);
  return outcome;
}

absl::StatusOr<v1::Outcome> Projects::Apply(v1::Deployment deployment, const DeployOptions& options,
                                            const Cancellation& cancellation) {
  return Deploy({.deployment = std::move(deployment)}, options, cancellation);
}

absl::StatusOr<std::map<std::string, std::string>> Projects::MachinePlatforms(
    const std::vector<std::string>& machines, const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto list, ListStoredMachines(client_, cancellation));
  std::map<std::string, std::string> all;
  for (const auto& entry : list.machines()) {
    const v1::Machine& machine = entry.machine();
    if (!machine.platform().empty()) all[machine.name()] = all[machine.id()] = machine.platform();
  }
  if (machines.empty()) return all;
  std::map<std::string, std::string> named;
  for (const std::string& name : machines) {
    if (!all.contains(name)) return absl::NotFoundError("there is no machine " + QuoteInput(name));
    named[name] = all.at(name);
  }
  return named;
}

absl::StatusOr<PushProgress> Projects::Push(const OwnImage& image, bool tag,
                                            const DeployOptions& options,
                                            const Cancellation& cancellation) {
  const LocalDocker docker(options.docker, cancellation);
  const auto tell = [&](const PushProgress& progress) {
    if (options.on_push) options.on_push(image, progress);
  };
  const absl::Cleanup tell_end = [&] {
    if (options.on_pushed) options.on_pushed();
  };
  return Annotate(client_.PushImage({.digest = image.digest,
                                     .layers = image.layers,
                                     .open = [&] { return docker.Save(image); },
                                     .name = tag ? image.name : "",
                                     .on_progress = tell},
                                    cancellation),
                  "pushing " + image.name);
}

}  // namespace uc

#include "tools/uc/commands/job/profile_service.h"

#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/plan_view.h"

namespace uc::cli {
namespace {

// Returns the service of `outline` that `name` means, if its profile is off.
std::optional<std::string> ProfileServiceNamed(const v1::Deployment& outline,
                                               const std::string& name) {
  for (const std::string& service : outline.spared()) {
    if (name == service || name == absl::StrCat(service, ".", outline.project())) return service;
  }
  return std::nullopt;
}

absl::StatusOr<bool> IsDeployedInFull(Session& session, const std::string& project,
                                      const std::string& service) {
  UC_ASSIGN_OR_RETURN(const auto list,
                      session.client().ListServices(project, session.cancellation()));
  return std::ranges::any_of(list.services(), [&](const auto& entry) {
    return entry.service() == service && entry.revision() != 0 &&
           (entry.mode() != v1::ServiceSpec::MODE_REPLICATED || entry.desired_replicas() > 0 ||
            !entry.ports().empty());
  });
}

// Makes the deployment start nothing of `service`, and change no other service that exists.
void MakeIdle(const std::string& service, v1::Deployment& deployment) {
  deployment.clear_whole_project();
  deployment.clear_remove_orphans();
  deployment.clear_if_missing();
  deployment.mutable_author()->set_command("job run");
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    spec.mutable_inline_secrets();
    if (spec.name() != service) {
      deployment.add_if_missing(spec.name());
      continue;
    }
    spec.set_mode(v1::ServiceSpec::MODE_REPLICATED);
    spec.set_replicas(0);
    spec.clear_ports();
    spec.clear_caddyfile();
    spec.clear_http();
  }
}

// A plan that starts dependencies is shown and confirmed. Any other only stores the settings.
absl::Status DeployIdle(Session& session, ComposeProject project, const std::string& service) {
  DeployOptions options = {.plan = PlanOptionsOf(session, /*pull=*/false), .use_terminal = true};
  if (!project.builds.empty()) {
    UC_ASSIGN_OR_RETURN(options.build, OptionsOf(session, DockerBuildFlags()));
  }
  UseDocker(session, options);
  RolloutWatcher watcher(session, session.cancellation());
  bool starts_others = false;
  options.on_warning = [&](const std::string& message) { session.Warn(message); };
  options.on_plan = [&](const v1::Plan& plan) {
    watcher.Expect(plan);
    starts_others = std::ranges::any_of(plan.steps(), &v1::Step::has_replica);
    if (starts_others) {
      session.err() << FormatPlan(plan, session.target().Name(), session.ErrStyle());
      return session.Confirm("Go ahead?");
    }
    if (!plan.steps().empty())
      session.Progress(
          absl::StrCat("Deploying ", service, " with no replicas: its profile is off"));
    return absl::OkStatus();
  };
  options.on_event = [&, show = watcher.Listener()](const v1::DeployEvent& event) {
    if (starts_others) show(event);
  };
  UC_ASSIGN_OR_RETURN(
      const v1::Outcome outcome,
      watcher.Finish(
          Projects(session.client()).Deploy(std::move(project), options, watcher.cancellation())));
  if (Succeeded(outcome)) return absl::OkStatus();
  ShowOutcome(session, v1::Plan(), outcome);
  return absl::FailedPreconditionError("the command was not run");
}

}  // namespace

absl::Status DeployIfProfileIsOff(Session& session, const std::string& project,
                                  const std::string& name) {
  // Without readable files, the name can only mean a deployed service.
  const absl::StatusOr<ComposeProject> outline = LoadOutline(session, {});
  if (!outline.ok() || !(project.empty() || project == outline->deployment.project()))
    return absl::OkStatus();
  const std::optional<std::string> service = ProfileServiceNamed(outline->deployment, name);
  if (!service) return absl::OkStatus();
  UC_RETURN_IF_ERROR(session.Connect(outline->context).status());
  UC_ASSIGN_OR_RETURN(const bool deployed,
                      IsDeployedInFull(session, outline->deployment.project(), *service));
  if (deployed) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(ComposeProject loaded, LoadProject(session, {.services = {*service}}));
  MakeIdle(*service, loaded.deployment);
  return DeployIdle(session, std::move(loaded), *service);
}

}  // namespace uc::cli

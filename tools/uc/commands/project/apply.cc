#include "tools/uc/commands/project/apply.h"

#include <functional>
#include <random>

#include "client/logins.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/output/plan_json.h"
#include "tools/uc/output/plan_view.h"

namespace uc::cli {
namespace {

// Runs Projects::Deploy at the console: it shows each plan, asks for confirmation, shows the
// rollout and prints the outcome. `options` says how to build, and how to plan.
absl::StatusOr<ExitCode> DeployAtConsole(Session& session, ComposeProject project,
                                         DeployOptions options, const NoticeEditor& edit_notices) {
  const CommonFlags& flags = session.flags();
  if (flags.skip_health) project.deployment.set_skip_health(true);
  if (flags.timeout) *project.deployment.mutable_timeout() = ToProto(*flags.timeout);
  // uc names every secret that it puts into a spec, so the other values may be shown on request.
  for (v1::ServiceSpec& spec : *project.deployment.mutable_services())
    spec.mutable_inline_secrets();
  options.dry_run = flags.dry_run;
  options.detach = flags.detach;
  options.use_terminal = true;

  v1::Plan plan;
  RolloutWatcher watcher(session, session.cancellation());
  options.on_warning = [&](const std::string& message) { session.Warn(message); };
  options.on_plan = [&](const v1::Plan& offered) {
    watcher.Expect(offered);
    plan = offered;
    if (edit_notices) edit_notices(plan);
    return ConfirmPlan(session, plan);
  };
  options.on_event = watcher.Listener();
  UC_ASSIGN_OR_RETURN(
      const v1::Outcome outcome,
      watcher.Finish(
          Projects(session.client()).Deploy(std::move(project), options, watcher.cancellation())));

  const bool ended = outcome.result() != v1::Outcome::RESULT_UNSPECIFIED;
  session.PrintJson(PlanJson(plan, ended ? std::optional(outcome) : std::nullopt));
  if (flags.dry_run || plan.steps().empty()) return kDone;
  if (flags.detach) {
    ShowDetached(session, NameRollout(plan.project(), outcome.revision()));
    return kDone;
  }
  ShowOutcome(session, plan, outcome);
  return ExitCodeOf(outcome);
}

}  // namespace

absl::Status ConfirmPlan(Session& session, const v1::Plan& plan) {
  const auto format = std::bind_front(FormatPlan, std::cref(plan), session.target().Name());
  if (!session.Preview(format)) session.Report(plan.notices());
  if (plan.open_rollout() != 0) {
    session.Warn(absl::StrCat("revision ", plan.open_rollout(),
                              " is rolling out; a deploy would wait for it, and then plan again"));
  }
  if (session.flags().dry_run || plan.steps().empty()) return absl::OkStatus();
  return session.Confirm("Go ahead?");
}

PlanOptions PlanOptionsOf(Session& session, bool pull) {
  // All plans share one seed, so that a generated name is the same in each.
  return {.pull = pull,
          .seed = std::random_device()(),
          .docker_config = DockerConfigPath(session.console().environment),
          .wait = !session.flags().dry_run,
          .on_waiting =
              [&session](uint64_t revision) {
                session.err() << "Waiting for the rollout of revision " << revision << " to end\n"
                              << std::flush;
              },
          .show_values = session.flags().show_values};
}

absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment,
                               const NoticeEditor& edit_notices) {
  if (deployment.author().command().empty()) deployment.mutable_author()->set_command("restore");
  UC_RETURN_IF_ERROR(session.Connect().status());
  return DeployAtConsole(session, {.deployment = std::move(deployment)},
                         {.plan = PlanOptionsOf(session, /*pull=*/false)}, edit_notices);
}

absl::StatusOr<ExitCode> ApplyProject(Session& session, ComposeProject project, bool pull,
                                      const DockerBuildFlags& build) {
  const absl::StatusOr<Client*> connected = session.Connect(project.context);
  // Only a cluster can tell which warnings are new, and they matter even if none can be chosen.
  if (!connected.ok()) {
    for (const std::string& warning : project.warnings) session.Warn(warning);
    return connected.status();
  }
  DeployOptions options = {.plan = PlanOptionsOf(session, pull)};
  if (!project.builds.empty()) {
    UC_ASSIGN_OR_RETURN(options.build, OptionsOf(session, build));
    if (build.no_build) options.build.mode = BuildOptions::Mode::kFind;
  }
  UseDocker(session, options);
  return DeployAtConsole(session, std::move(project), std::move(options), {});
}

void DeclareShareVolume(Syntax command, Words& volumes) {
  command.List("--share-volume", "VOLUME", volumes,
               "Mount this though it holds another project's data");
}

}  // namespace uc::cli

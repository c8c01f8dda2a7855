#include "tools/uc/commands/project/apply.h"

#include <random>

#include "client/logins.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/output/plan_json.h"
#include "tools/uc/output/plan_view.h"

namespace uc::cli {
namespace {

void TakeFlags(const CommonFlags& flags, v1::Deployment& deployment) {
  if (flags.skip_health) deployment.set_skip_health(true);
  if (flags.timeout) *deployment.mutable_timeout() = ToProto(*flags.timeout);
}

// The console's side of one deploy. Through the callbacks of DeployOptions it shows each plan, asks
// for confirmation and shows the progress. Report then prints the outcome.
class DeployConsole {
 public:
  DeployConsole(Session& session, Client& client, NoticeEditor edit_notices = {})
      : session_(session), client_(client), edit_notices_(std::move(edit_notices)) {}

  DeployOptions Options(bool pull) {
    return {.plan = PlanOptionsOf(session_, pull),
            .dry_run = session_.flags().dry_run,
            .use_terminal = true,
            .on_warning = [this](const std::string& message) { session_.Warn(message); },
            .on_plan = [this](const v1::Plan& plan) { return Offer(plan); },
            .roll_out = [this](const PlannedDeploy& planned) { return RollOut(planned); }};
  }

  absl::StatusOr<ExitCode> Report(const absl::StatusOr<v1::Outcome>& outcome) {
    UC_RETURN_IF_ERROR(outcome.status());
    const bool ended = !session_.flags().dry_run && !detached_;
    if (session_.json()) {
      session_.PrintJson(PlanJson(plan_, ended ? std::optional(*outcome) : std::nullopt));
    }
    if (detached_) ShowDetached(session_, *detached_);
    if (!ended || plan_.steps().empty()) return kDone;
    ShowOutcome(session_, plan_, *outcome);
    return ExitCodeOf(*outcome);
  }

 private:
  absl::Status Offer(const v1::Plan& plan) {
    plan_ = plan;
    if (edit_notices_) edit_notices_(plan_);
    ShowPlan(session_, plan_);
    if (session_.flags().dry_run || plan.steps().empty()) return absl::OkStatus();
    return session_.Confirm("Go ahead?");
  }

  absl::StatusOr<v1::Outcome> RollOut(const PlannedDeploy& planned) {
    const Cancellation& cancellation = session_.cancellation();
    if (!session_.flags().detach) return DeployAndWatch(session_, planned, {}, cancellation);
    UC_ASSIGN_OR_RETURN(detached_, client_.DeployDetached(planned, cancellation));
    return v1::Outcome();
  }

  Session& session_;
  Client& client_;
  const NoticeEditor edit_notices_;
  v1::Plan plan_;
  std::optional<v1::RolloutName> detached_;
};

}  // namespace

void ShowPlan(Session& session, const v1::Plan& plan) {
  const Console& console = session.console();
  if (!session.json()) {
    console.out << FormatPlan(plan, session.target().Name(), session.OutStyle()) << std::flush;
  } else if (!session.flags().dry_run && session.WouldAsk()) {
    console.err << FormatPlan(plan, session.target().Name(), session.ErrStyle());
  } else {
    session.Report(plan.notices());
  }
  if (plan.open_rollout() != 0) {
    session.Warn(absl::StrCat("revision ", plan.open_rollout(),
                              " is rolling out; a deploy would wait for it, and then plan again"));
  }
}

PlanOptions PlanOptionsOf(Session& session, bool pull) {
  // All plans share one seed, so that a generated name is the same in each.
  return {.pull = pull,
          .seed = std::random_device()(),
          .docker_config = DockerConfigPath(session.console().environment),
          .wait = !session.flags().dry_run,
          .on_waiting = [&session](uint64_t revision) {
            session.err() << "Waiting for the rollout of revision " << revision << " to end\n"
                          << std::flush;
          }};
}

absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment,
                               const NoticeEditor& edit_notices) {
  if (deployment.author().command().empty()) deployment.mutable_author()->set_command("restore");
  TakeFlags(session.flags(), deployment);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  DeployConsole deploy_console(session, *client, edit_notices);
  return deploy_console.Report(Projects(*client).Apply(
      std::move(deployment), deploy_console.Options(/*pull=*/false), session.cancellation()));
}

absl::StatusOr<ExitCode> ApplyProject(Session& session, ComposeProject project, bool pull,
                                      const DockerBuildFlags& build) {
  // The files' warnings are printed first, because they matter even if no cluster can be chosen.
  for (const std::string& warning : std::exchange(project.warnings, {})) session.Warn(warning);
  TakeFlags(session.flags(), project.deployment);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect(project.context));
  DeployConsole deploy_console(session, *client);
  DeployOptions options = deploy_console.Options(pull);
  if (!project.builds.empty()) {
    UC_ASSIGN_OR_RETURN(options.build, OptionsOf(session, build));
    if (build.no_build) options.build.mode = BuildOptions::Mode::kFind;
    UseDocker(session, options);
  }
  return deploy_console.Report(
      Projects(*client).Deploy(std::move(project), options, session.cancellation()));
}

void DeclareShareVolume(Syntax command, Words& volumes) {
  command.List("--share-volume", "VOLUME", volumes,
               "Mount this though it holds another project's data");
}

}  // namespace uc::cli

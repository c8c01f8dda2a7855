#include "tools/uc/commands/project/apply.h"

#include <optional>
#include <ostream>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "client/logins.h"
#include "proto/convert.h"
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/json.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/commands/rollout/watch.h"

namespace uc::cli {
namespace {

void TakeFlags(const CommonFlags& flags, v1::Deployment& deployment) {
  if (flags.skip_health) deployment.set_skip_health(true);
  if (flags.timeout) *deployment.mutable_timeout() = ToProto(*flags.timeout);
}

// The console's side of one deploy: it shows each plan, asks, watches and reports.
class DeployDialogue {
 public:
  DeployDialogue(Session& session, Client& client, Remarks remark = {})
      : session_(session), client_(client), remark_(std::move(remark)) {}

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
    if (session_.flags().json) {
      session_.console().out << PlanJson(plan_, ended ? std::optional(*outcome) : std::nullopt);
    }
    if (detached_) ShowDetached(session_, *detached_);
    if (!ended || plan_.steps().empty()) return kDone;
    ShowOutcome(session_, plan_, *outcome);
    return ExitCodeOf(*outcome);
  }

 private:
  absl::Status Offer(const v1::Plan& plan) {
    plan_ = plan;
    if (remark_) remark_(plan_);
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
  const Remarks remark_;
  v1::Plan plan_;
  std::optional<v1::RolloutName> detached_;
};

// One service that fits nowhere must not keep the others down, so then each goes by itself.
bool RestoreProject(Session& session, const v1::Deployment& deployment) {
  const absl::StatusOr<ExitCode> code = Apply(session, deployment);
  if (code.ok() && *code != kFailed) return *code == kDone;
  const bool refused =
      code.ok() || (!absl::IsCancelled(code.status()) && !RolloutMayGoOn(code.status()));
  if (!refused || deployment.restore_size() == 1) {
    if (!code.ok()) {
      // A warning is one line.
      session.Warn(absl::StrCat(deployment.project(), ": ",
                                absl::StrReplaceAll(code.status().message(), {{"\n", ". "}})));
    }
    return false;
  }
  bool whole = true;
  for (const std::string& service : deployment.restore()) {
    v1::Deployment one;
    one.set_project(deployment.project());
    one.add_restore(service);
    whole = RestoreProject(session, one) && whole;
  }
  return whole;
}

}  // namespace

void ShowPlan(Session& session, const v1::Plan& plan) {
  const Console& console = session.console();
  if (!session.flags().json) {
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
  // One seed, so that a generated name is the same in every plan.
  return {.pull = pull,
          .seed = std::random_device()(),
          .docker_config = DockerConfigPath(session.console().environment),
          .wait = !session.flags().dry_run,
          .on_waiting = [&session](uint64_t revision) {
            session.console().err << "Waiting for the rollout of revision " << revision
                                  << " to end\n"
                                  << std::flush;
          }};
}

absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment, const Remarks& remark) {
  if (deployment.author().command().empty()) deployment.mutable_author()->set_command("restore");
  TakeFlags(session.flags(), deployment);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  DeployDialogue dialogue(session, *client, remark);
  return dialogue.Report(Projects(*client).Apply(
      std::move(deployment), dialogue.Options(/*pull=*/false), session.cancellation()));
}

absl::StatusOr<ExitCode> ApplyProject(Session& session, ComposeProject project,
                                      const DeployCommand& command) {
  // They are worth hearing of even if there is no cluster to choose.
  for (const std::string& warning : std::exchange(project.warnings, {})) session.Warn(warning);
  TakeFlags(session.flags(), project.deployment);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect(project.context));
  DeployDialogue dialogue(session, *client);
  DeployOptions options = dialogue.Options(command.pull);
  if (!project.builds.empty()) {
    UC_ASSIGN_OR_RETURN(options.build, OptionsOf(session, command.build));
    if (command.no_build) options.build.mode = BuildOptions::Mode::kFind;
    UseDocker(session, options);
  }
  return dialogue.Report(
      Projects(*client).Deploy(std::move(project), options, session.cancellation()));
}

ExitCode Restore(Session& session, const std::vector<v1::Deployment>& restorations) {
  std::vector<std::string> failed;
  for (const v1::Deployment& deployment : restorations) {
    session.console().out << "\n";
    if (!RestoreProject(session, deployment)) failed.push_back(deployment.project());
  }
  if (failed.empty()) return kDone;
  session.Warn(absl::StrCat("replicas are missing in ", absl::StrJoin(failed, ", "),
                            "; `uc deploy` in a project's folder starts them"));
  return kUnfinished;
}

}  // namespace uc::cli

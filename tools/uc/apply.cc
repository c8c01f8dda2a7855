#include "tools/uc/apply.h"

#include <optional>
#include <ostream>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/local_user.h"
#include "client/logins.h"
#include "proto/convert.h"
#include "tools/uc/json.h"
#include "tools/uc/plan_view.h"
#include "tools/uc/watch.h"

namespace uc::cli {
namespace {

constexpr int kMaxPlans = 5;

void ShowJson(Session& session, const v1::Plan& plan, const std::optional<v1::Outcome>& outcome) {
  if (session.flags().json) session.console().out << PlanJson(plan, outcome);
}

ExitCode StopAtPlan(Session& session, const v1::Plan& plan) {
  v1::Outcome unchanged;
  unchanged.set_result(v1::Outcome::RESULT_UNCHANGED);
  unchanged.set_revision(plan.revision());
  ShowJson(session, plan, session.flags().dry_run ? std::nullopt : std::optional(unchanged));
  return kDone;
}

absl::StatusOr<ExitCode> RollOut(Session& session, Client& client, const PlannedDeploy& planned) {
  if (session.flags().detach) {
    UC_ASSIGN_OR_RETURN(const v1::RolloutName rollout,
                        client.DeployDetached(planned, session.cancellation()));
    ShowJson(session, planned.plan, std::nullopt);
    ShowDetached(session, rollout);
    return kDone;
  }
  UC_ASSIGN_OR_RETURN(const v1::Outcome outcome,
                      DeployAndWatch(session, planned, {}, session.cancellation()));
  ShowJson(session, planned.plan, outcome);
  ShowOutcome(session, planned.plan, outcome);
  return ExitCodeOf(outcome);
}

// One service that fits nowhere must not keep the others down, so then each goes by itself.
bool RestoreProject(Session& session, const v1::Deployment& deployment) {
  const absl::StatusOr<ExitCode> code = Apply(session, deployment);
  if (code.ok() && *code != kFailed) return *code == kDone;
  const bool refused =
      code.ok() || (!absl::IsCancelled(code.status()) && !RolloutMayGoOn(code.status()));
  if (!refused || deployment.restore_size() == 1) {
    if (!code.ok()) session.Warn(absl::StrCat(deployment.project(), ": ", code.status().message()));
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

absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment, bool pull,
                               const Preparation& prepare) {
  const CommonFlags& flags = session.flags();
  v1::Author& author = *deployment.mutable_author();
  author.set_user(LocalUser());
  if (author.command().empty()) author.set_command("restore");
  if (flags.skip_health) deployment.set_skip_health(true);
  if (flags.timeout) *deployment.mutable_timeout() = ToProto(*flags.timeout);
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  const PlanOptions options = PlanOptionsOf(session, pull);
  for (int plans = 1;; ++plans) {
    absl::StatusOr<PlannedDeploy> made = client->Plan(deployment, options, session.cancellation());
    if (absl::IsUnimplemented(made.status()) && deployment.has_author()) {
      deployment.clear_author();  // An older daemon knows none.
      continue;
    }
    UC_ASSIGN_OR_RETURN(const PlannedDeploy planned, std::move(made));
    ShowPlan(session, planned.plan);
    if (session.flags().dry_run || planned.plan.steps().empty()) {
      return StopAtPlan(session, planned.plan);
    }
    UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
    if (prepare) UC_RETURN_IF_ERROR(prepare(planned.plan));
    absl::StatusOr<ExitCode> code = RollOut(session, *client, planned);
    if (!absl::IsAborted(code.status()) || RolloutMayGoOn(code.status())) return code;
    if (plans >= kMaxPlans) {
      return Annotate(code.status(), "the cluster keeps changing, so nothing was deployed");
    }
    session.Warn("the cluster changed after that plan was made; planning again");
  }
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

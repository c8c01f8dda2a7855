#include "tools/uc/commands/project/change.h"

#include "tools/uc/commands/project/apply.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/output/plan_json.h"

namespace uc::cli {
namespace {

ExitCode ExitCodeOfChange(ChangeResult result) {
  switch (result) {
    case ChangeResult::kUpdated:
    case ChangeResult::kUnchanged:
    case ChangeResult::kPlanned:
    case ChangeResult::kStarted:
      return kDone;
    case ChangeResult::kNoSuchService:
      return kNoSuchService;
    case ChangeResult::kChangedElsewhere:
      return kChangedElsewhere;
    case ChangeResult::kDeletedAfterUpdate:
      return kDeletedAfterUpdate;
    case ChangeResult::kImageUnavailable:
      return kFailed;
    case ChangeResult::kRolledBack:
      return kRolledBack;
    default:
      return kUnfinished;
  }
}

Json ReportJson(ChangeReport report) {
  if (report.result == ChangeResult::kUnchanged && !report.outcome) {
    v1::Outcome& outcome = report.outcome.emplace();
    outcome.set_result(v1::Outcome::RESULT_UNCHANGED);
    outcome.set_revision(report.plan.revision());
  }
  Json json = {{"result", NameOf(report.result)},
               {"message", report.message},
               {"reverts_to", report.plan.reverts_to()}};
  json.update(PlanJson(report.plan, report.outcome));
  return json;
}

}  // namespace

ChangeOptions ChangeOptionsOf(Session& session, const std::string& command, bool pull) {
  const CommonFlags& flags = session.flags();
  ChangeOptions options = {.plan = PlanOptionsOf(session, pull),
                           .dry_run = flags.dry_run,
                           .skip_health = flags.skip_health,
                           .timeout = flags.timeout};
  options.author.set_command(command);
  if (flags.detach) options.wait_until = WaitUntil::kRolloutStarted;
  options.on_plan = [&session](const v1::Plan& plan) { return ConfirmPlan(session, plan); };
  options.on_delay = [&session](const std::string& message) { session.Progress(message); };
  options.deploy = [&session](const PlannedDeploy& planned, const Client::OnEvent& on_event,
                              const Cancellation& cancellation) {
    RolloutWatcher watcher(session, cancellation, on_event);
    watcher.Expect(planned.plan);
    return watcher.Finish(
        session.client().Deploy(planned, watcher.Listener(), watcher.cancellation()));
  };
  return options;
}

ExitCode ShowReport(Session& session, const ChangeReport& report) {
  const v1::RolloutName rollout = NameRollout(report.plan.project(), report.plan.revision());
  session.PrintJson(ReportJson(report));
  if (!report.message.empty()) {
    session.PrintError(report.message);
  } else if (report.outcome) {
    ShowOutcome(session, report.plan, *report.outcome);
  } else if (report.result == ChangeResult::kUpdated || report.result == ChangeResult::kStarted) {
    if (report.result == ChangeResult::kUpdated && !session.json())
      session.out() << "The first old replica has left the routes.\n";
    ShowDetached(session, rollout);
  }
  return ExitCodeOfChange(report.result);
}

}  // namespace uc::cli

#include "tools/uc/commands/rollout/steer.h"

#include "tools/uc/commands/rollout/ending.h"
#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/output/plan_json.h"

namespace uc::cli {
namespace {

absl::StatusOr<v1::SteerRolloutRequest> ConfirmSteering(Session& session, const SteerFlags& flags,
                                                        const v1::RolloutInfo& rollout) {
  v1::SteerRolloutRequest request;
  *request.mutable_rollout() = RolloutNameOf(rollout);
  request.set_skip_job(flags.skip_job);
  const v1::Outcome& outcome = rollout.outcome();
  if (outcome.result() != v1::Outcome::RESULT_PAUSED || outcome.held().empty() ||
      !rollout.latest()) {
    return request;
  }
  session.Warn(absl::StrCat("the old image of ", absl::StrJoin(outcome.held(), ", "),
                            " will start on data that the new one has had. An undo restores "
                            "containers, never data"));
  UC_RETURN_IF_ERROR(session.Confirm("Start the old image on that data?"));
  *request.mutable_release() = outcome.held();
  return request;
}

absl::StatusOr<ExitCode> FollowSteered(Session& session, const v1::RolloutInfo& rollout,
                                       bool cancel) {
  const absl::StatusOr<v1::Outcome> outcome = AttachAndWatch(session, RolloutNameOf(rollout));
  if (!outcome.ok()) {
    return RolloutMayGoOn(outcome.status()) ? outcome.status()
                                            : LostSightOf(RolloutNameOf(rollout), outcome.status());
  }
  ShowEndAsJson(session, rollout, *outcome);
  if (cancel && outcome->result() == v1::Outcome::RESULT_COMMITTED) {
    return absl::FailedPreconditionError(
        absl::StrCat("revision ", rollout.revision(), " committed before it could be cancelled"));
  }
  if (!cancel || !LeftNoChange(*outcome)) return ShowEnd(session, rollout, *outcome);
  if (!session.json()) {
    session.out() << "Cancelled revision " << rollout.revision() << " of "
                  << Printable(rollout.project()) << ".\n"
                  << PrintableLines(outcome->standing());
  }
  return kDone;
}

}  // namespace

absl::StatusOr<ExitCode> SteerRollout(Session& session, const SteerFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::GetRolloutResponse found, FindRollout(session, flags.rollout));
  UC_ASSIGN_OR_RETURN(const auto request, ConfirmSteering(session, flags, found.rollout()));
  const absl::StatusOr<v1::RolloutInfo> steered =
      flags.cancel ? session.client().CancelRollout(request, session.cancellation())
                   : session.client().ResumeRollout(request, session.cancellation());
  if (!steered.ok()) {
    return session.Unfinished(
        steered.status(),
        "The request may have arrived. See: uc rollout status " + found.rollout().project());
  }
  if (!flags.detach) return FollowSteered(session, *steered, flags.cancel);
  v1::GetRolloutResponse now;
  *now.mutable_rollout() = *steered;
  session.PrintJson(RolloutJson(now));
  ShowDetached(session, request.rollout());
  return kDone;
}

}  // namespace uc::cli

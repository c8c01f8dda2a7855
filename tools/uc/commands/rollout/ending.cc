#include "tools/uc/commands/rollout/ending.h"

#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/output/plan_json.h"

namespace uc::cli {

void ShowEndAsJson(Session& session, const v1::RolloutInfo& rollout, const v1::Outcome& outcome) {
  if (!session.json()) return;
  v1::GetRolloutResponse end = session.client()
                                   .GetRollout(RolloutNameOf(rollout), session.cancellation())
                                   .value_or(v1::GetRolloutResponse());
  if (!end.has_rollout()) *end.mutable_rollout() = rollout;
  end.mutable_rollout()->set_state(v1::RolloutInfo::STATE_ENDED);
  *end.mutable_rollout()->mutable_outcome() = outcome;
  session.PrintJson(RolloutJson(end));
}

ExitCode ShowEnd(Session& session, const v1::RolloutInfo& rollout, const v1::Outcome& outcome) {
  v1::Plan plan;
  plan.set_project(rollout.project());
  ShowOutcome(session, plan, outcome);
  return ExitCodeOf(outcome);
}

bool LeftNoChange(const v1::Outcome& outcome) {
  return outcome.result() == v1::Outcome::RESULT_ROLLED_BACK ||
         outcome.result() == v1::Outcome::RESULT_ABANDONED;
}

}  // namespace uc::cli

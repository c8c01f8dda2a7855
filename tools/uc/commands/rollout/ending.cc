#include "tools/uc/commands/rollout/ending.h"

#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/output/plan_json.h"

namespace uc::cli {

absl::Status ShowEndAsJson(Session& session, const v1::RolloutInfo& rollout,
                           const v1::Outcome& outcome) {
  if (!session.json()) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::GetRolloutResponse end = client->GetRollout(RolloutNameOf(rollout), session.cancellation())
                                   .value_or(v1::GetRolloutResponse());
  if (!end.has_rollout()) *end.mutable_rollout() = rollout;
  end.mutable_rollout()->set_state(v1::RolloutInfo::STATE_ENDED);
  *end.mutable_rollout()->mutable_outcome() = outcome;
  session.PrintJson(RolloutJson(end));
  return absl::OkStatus();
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

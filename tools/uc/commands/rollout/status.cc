// `uc rollout status` shows one rollout, and reports its state in the exit code.
#include "tools/uc/commands/rollout/ending.h"
#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/output/plan_json.h"
#include "tools/uc/output/rollout_view.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunRolloutStatus(Session& session, const v1::RolloutName& name) {
  UC_ASSIGN_OR_RETURN(const v1::GetRolloutResponse found, FindRollout(session, name));
  session.Print(RolloutJson(found), FormatRollout(found, absl::Now(), session.OutStyle()));
  const v1::RolloutInfo& rollout = found.rollout();
  if (rollout.state() != v1::RolloutInfo::STATE_ENDED) return kUnderWay;
  return LeftNoChange(rollout.outcome()) ? kRolledBack : ExitCodeOf(rollout.outcome());
}

}  // namespace

void DeclareRolloutStatus(Syntax parent) {
  auto [command, name] = parent.Command("status", "Show how a rollout stands", RunRolloutStatus);
  command.Examples({"uc rollout status shop/7"});
  DeclareRolloutArgument(command, name);
}

}  // namespace uc::cli

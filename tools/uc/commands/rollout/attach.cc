// `uc rollout attach` follows a rollout to its end.
#include "tools/uc/commands/rollout/ending.h"
#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/watch.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunRolloutAttach(Session& session, const v1::RolloutName& name) {
  UC_ASSIGN_OR_RETURN(const v1::GetRolloutResponse found, FindRollout(session, name));
  UC_ASSIGN_OR_RETURN(const v1::Outcome outcome,
                      AttachAndWatch(session, RolloutNameOf(found.rollout())));
  ShowEndAsJson(session, found.rollout(), outcome);
  return ShowEnd(session, found.rollout(), outcome);
}

}  // namespace

void DeclareRolloutAttach(Syntax parent) {
  auto [command, name] = parent.Command("attach", "Follow a rollout to its end", RunRolloutAttach);
  command.Examples({"uc rollout attach"});
  DeclareRolloutArgument(command, name);
}

}  // namespace uc::cli

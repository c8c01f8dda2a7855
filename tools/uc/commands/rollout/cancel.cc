// `uc rollout cancel` undoes a running or paused rollout.
#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/steer.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareRolloutCancel(Syntax parent) {
  auto [command, flags] =
      parent.Command("cancel", "Undo a running or paused rollout", SteerRollout);
  command.Examples({"uc rollout cancel shop"});
  DeclareRolloutArgument(command, flags.rollout);
  flags.cancel = true;
  command.Flag("-d,--detach", flags.detach, "Do not wait for the end");
  command.Yes();
}

}  // namespace uc::cli

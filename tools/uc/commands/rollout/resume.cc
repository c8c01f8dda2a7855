// `uc rollout resume` continues a paused rollout.
#include "tools/uc/commands/rollout/lookup.h"
#include "tools/uc/commands/rollout/steer.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

void DeclareRolloutResume(Syntax parent) {
  auto [command, flags] = parent.Command("resume", "Go on with a paused rollout", SteerRollout);
  command.Examples({"uc rollout resume", "uc rollout resume shop --skip-job"});
  DeclareRolloutArgument(command, flags.rollout);
  command.Flag("--skip-job", flags.skip_job, "Count the job that it paused at as done");
  command.Flag("-d,--detach", flags.detach, "Do not wait for the end");
  command.Yes();
}

}  // namespace uc::cli

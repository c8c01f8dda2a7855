// Cancels or resumes a rollout, for `uc rollout cancel` and `uc rollout resume`.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

struct SteerFlags {
  v1::RolloutName rollout;
  // If false, the rollout is resumed.
  bool cancel = false;
  bool skip_job = false;
  bool detach = false;
};

// Sends the request and, unless `detach` is set, follows the rollout to its end.
absl::StatusOr<ExitCode> SteerRollout(Session& session, const SteerFlags& flags);

}  // namespace uc::cli

// Reads and changes the cluster's policy, for `uc cluster set` and `uc cluster show`.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Applies the fields that `changes` sets, which may be none, and prints the whole policy.
absl::StatusOr<ExitCode> ChangePolicy(Session& session, const v1::Policy& changes);

}  // namespace uc::cli

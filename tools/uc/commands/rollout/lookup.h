// Finds the rollout that the argument of a `uc rollout` command means.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Declares the argument PROJECT[/REVISION], either part of which the user may leave out, and
// --format.
void DeclareRolloutArgument(Syntax command, v1::RolloutName& name,
                            const std::string& by_default = "the latest of the project here");

// Connects, and returns the named rollout. With no project named, it takes the project of the local
// Compose files, or else the only project that has an open or paused rollout.
absl::StatusOr<v1::GetRolloutResponse> FindRollout(Session& session, v1::RolloutName name);

v1::RolloutName RolloutNameOf(const v1::RolloutInfo& rollout);

}  // namespace uc::cli

// This machine's handler for the commands that other daemons send it.
#pragma once

#include "absl/status/statusor.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {

// Executes this machine's part in a step of a rollout, or in a stop, start or restart. A rollout's
// command is refused if a later leader has taken over.
absl::StatusOr<v1::CommandResult> ExecuteCommand(Member& member, const v1::MachineCommand& command);

}  // namespace uc::daemon

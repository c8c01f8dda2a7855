// Reports the end of a rollout that this process followed but did not start.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Prints the rollout with `outcome` if --format json is given. The outcome that was seen counts,
// whatever has happened to the rollout or to the connection since.
void ShowEndAsJson(Session& session, const v1::RolloutInfo& rollout, const v1::Outcome& outcome);

// Prints the outcome for people, and returns the code to exit with.
ExitCode ShowEnd(Session& session, const v1::RolloutInfo& rollout, const v1::Outcome& outcome);

// Returns whether the rollout was rolled back or abandoned.
bool LeftNoChange(const v1::Outcome& outcome);

}  // namespace uc::cli

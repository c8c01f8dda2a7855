// Follows a rollout at the console, and says how it ended.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Both functions show the progress until there is an outcome. At a terminal, Ctrl-C offers to
// cancel or to detach. Detaching returns an error for which RolloutMayGoOn is true.
absl::StatusOr<v1::Outcome> DeployAndWatch(Session& session, const PlannedDeploy& planned,
                                           const Client::OnEvent& on_event,
                                           const Cancellation& cancellation);
absl::StatusOr<v1::Outcome> AttachAndWatch(Session& session, const v1::RolloutName& rollout);

// Prints the outcome for people; under JSON, only a failure. `plan` needs only its project set.
void ShowOutcome(Session& session, const v1::Plan& plan, const v1::Outcome& outcome);

// Returns the exit code of a deploy that had this outcome.
ExitCode ExitCodeOf(const v1::Outcome& outcome);

// Says that the rollout continues by itself, and how to follow it. Prints nothing under JSON.
void ShowDetached(Session& session, const v1::RolloutName& rollout);

}  // namespace uc::cli

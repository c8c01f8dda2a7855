// Following a rollout at the console, and saying how it ended.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc/framework/session.h"

namespace uc::cli {

// These two show the progress until the outcome. At a terminal, Ctrl-C offers to detach, which is
// an error that is RolloutMayGoOn, or to cancel.
absl::StatusOr<v1::Outcome> DeployAndWatch(Session& session, const PlannedDeploy& planned,
                                           const Client::OnEvent& on_event,
                                           const Cancellation& cancellation);
absl::StatusOr<v1::Outcome> AttachAndWatch(Session& session, const v1::RolloutName& rollout);

// For people. Of the plan, only its project need be set. A success is left out under JSON.
void ShowOutcome(Session& session, const v1::Plan& plan, const v1::Outcome& outcome);

// What a deploy that ends so exits with.
ExitCode ExitCodeOf(const v1::Outcome& outcome);

// Says that the rollout goes on by itself, and how to follow it. Left out under JSON.
void ShowDetached(Session& session, const v1::RolloutName& rollout);

}  // namespace uc::cli

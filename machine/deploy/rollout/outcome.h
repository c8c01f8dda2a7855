// The text with which a rollout ends: what failed, what state the project is in, and what to do
// next.
#pragma once

#include <string>

#include "machine/deploy/rollout/journal.h"

namespace uc::rollout {

// Returns a sentence such as "web/2 on m3 exited with code 1".
std::string DescribeFailure(const v1::Step& step, const v1::StepProgress& progress);

// Returns the advice for a rollout that pauses at a job. `unknown` says that the job's result is
// not known.
std::string AdviseOnJob(const v1::RolloutRecord& record, bool unknown);

// The outcomes for the three ways in which a rollout ends without a commit. A rollout is abandoned
// if it fails to fetch an image before it has changed anything.
v1::Outcome AbandonedOutcome(const Journal& journal);
v1::Outcome RolledBackOutcome(const Journal& journal, const store::ClusterView& view);
v1::Outcome PausedOutcome(const Journal& journal, const store::ClusterView& view);

}  // namespace uc::rollout

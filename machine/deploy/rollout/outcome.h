// The words with which a rollout ends: what failed, what stands, and what to do next.
#pragma once

#include <string>

#include "machine/deploy/rollout/journal.h"

namespace uc {

// "web/2 on m3 exited with code 1".
std::string DescribeFailure(const v1::Step& step, const v1::StepProgress& progress);

// What to do about a job at which a rollout pauses.
std::string AdviseOnJob(const v1::RolloutRecord& record, bool unknown);

v1::Outcome AbandonedOutcome(const Journal& journal);
v1::Outcome RolledBackOutcome(const Journal& journal, const ClusterView& view);
v1::Outcome PausedOutcome(const Journal& journal, const ClusterView& view);

}  // namespace uc

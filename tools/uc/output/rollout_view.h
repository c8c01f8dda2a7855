// Formats rollouts for `uc rollout ls` and `uc rollout status`.
#pragma once

#include <string>
#include <vector>

#include "tools/uc/output/text.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// Returns "repair", "drain" or "rebalance", or an empty string for a rollout that makes a revision.
std::string RelocationWord(const v1::RolloutInfo& rollout);

// Returns "running" or "undoing" or, once the rollout has ended, its result.
std::string RolloutState(const v1::RolloutInfo& rollout);

std::string FormatRollouts(const std::vector<v1::RolloutInfo>& rollouts, absl::Time now,
                           const Style& style);
std::string FormatRollout(const v1::GetRolloutResponse& found, absl::Time now, const Style& style);

}  // namespace uc::cli

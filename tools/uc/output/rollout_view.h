// Rollouts as `uc rollout ls` and `status` show them.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tools/uc/output/text.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// "repair", "drain" or "rebalance". Empty for a rollout that is to make a revision.
std::string RelocationWord(const v1::RolloutInfo& rollout);

// "running" or "undoing"; once it has ended, its result.
std::string RolloutState(const v1::RolloutInfo& rollout);

std::string FormatRollouts(const std::vector<v1::RolloutInfo>& rollouts, absl::Time now,
                           const Style& style);
std::string FormatRollout(const v1::GetRolloutResponse& found, absl::Time now, const Style& style);

}  // namespace uc::cli

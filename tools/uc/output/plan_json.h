// Plans and rollouts as `--format json` prints them.
#pragma once

#include <optional>

#include "tools/uc/output/json.h"
#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// `outcome` is missing for a dry run, and for a rollout that was not followed to its end.
Json PlanJson(const v1::Plan& plan, const std::optional<v1::Outcome>& outcome);

Json FieldChangeJson(const v1::FieldChange& change);

// Returns a rollout's summary. RolloutJson adds the steps of its current stage.
Json RolloutInfoJson(const v1::RolloutInfo& rollout);
Json RolloutJson(const v1::GetRolloutResponse& found);

}  // namespace uc::cli

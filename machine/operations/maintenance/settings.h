// What users say about the cluster's upkeep: cordons, and the policy.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// With every field set.
v1::Policy PolicyOf(const ClusterView& view);

// As the calls in upkeep.proto. A cordon never goes back to an earlier stage.
absl::StatusOr<v1::Policy> SetPolicy(const Mirror& mirror, const v1::Policy& changes);
absl::StatusOr<v1::Machine> Cordon(const Mirror& mirror, const std::string& machine,
                                   const std::string& reason, v1::Cordon::Stage stage);
absl::StatusOr<v1::Machine> Uncordon(const Mirror& mirror, const std::string& machine);

absl::Status ValidateReason(const std::string& reason);

}  // namespace uc

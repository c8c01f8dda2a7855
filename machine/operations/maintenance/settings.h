// Reads and changes the settings through which users steer maintenance: cordons and the cluster's
// policy.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"

namespace uc::maintenance {

// Returns the cluster's policy, with a default in every field that the user has not set.
v1::Policy PolicyOf(const store::ClusterView& view);

// SetPolicy, Cordon and Uncordon implement the calls in upkeep.proto. A cordon never goes back to
// an earlier stage.
absl::StatusOr<v1::Policy> SetPolicy(const store::Mirror& mirror, const v1::Policy& changes);
absl::StatusOr<v1::Machine> Cordon(const store::Mirror& mirror, const std::string& machine,
                                   const std::string& reason, v1::Cordon::Stage stage);
absl::StatusOr<v1::Machine> Uncordon(const store::Mirror& mirror, const std::string& machine);

// Checks that the reason for a cordon is one short line.
absl::Status ValidateReason(const std::string& reason);

}  // namespace uc::maintenance

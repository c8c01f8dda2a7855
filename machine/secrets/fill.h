#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/store/view.h"

namespace uc {

// Puts into the deployment's services the values of the cluster's secrets that they name. The names
// stay, so that the specs tell which secrets are in use.
absl::StatusOr<v1::Deployment> WithSecrets(const ClusterView& view, v1::Deployment deployment);

// The names of the cluster's secrets that it uses.
std::set<std::string> SecretsOf(v1::ServiceSpec spec);

}  // namespace uc

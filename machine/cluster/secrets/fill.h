#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc {

// Puts into the deployment's services the values of the cluster's secrets that they name. The names
// stay, so that the specs tell which secrets are in use.
absl::StatusOr<v1::Deployment> WithSecrets(const ClusterView& view, v1::Deployment deployment);

// A kept spec with the values that its secrets have now. One that is gone keeps its old value.
v1::ServiceSpec WithPresentSecrets(const ClusterView& view, const std::string& project,
                                   v1::ServiceSpec spec);

// For comparing specs apart from the values of the cluster's secrets.
v1::ServiceSpec WithoutSecretValues(v1::ServiceSpec spec);

// The names of the cluster's secrets that a service uses, or a deployment's services and patches.
std::set<std::string> SecretsOf(v1::ServiceSpec spec);
std::set<std::string> SecretsOf(const v1::Deployment& deployment);

}  // namespace uc

// Filling the values of the cluster's secrets into specs, and finding the secrets that specs use.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc::secrets {

// Returns the deployment with the values of the secrets that its services name filled in. The names
// stay in the specs, which thus record which secrets are in use.
absl::StatusOr<v1::Deployment> WithSecrets(const store::ClusterView& view,
                                           v1::Deployment deployment);

// Returns a stored spec with the current values of its secrets. A secret that has been removed
// keeps its old value.
v1::ServiceSpec WithCurrentSecrets(const store::ClusterView& view, const std::string& project,
                                   v1::ServiceSpec spec);

// Returns the spec with the values of the cluster's secrets cleared, for comparing specs.
v1::ServiceSpec WithoutSecretValues(v1::ServiceSpec spec);

// Returns the names of the cluster's secrets that a service uses, or that a deployment's services
// and patches use.
std::set<std::string> SecretsOf(v1::ServiceSpec spec);
std::set<std::string> SecretsOf(const v1::Deployment& deployment);

}  // namespace uc::secrets

// The implementation of secret.proto, and the claim that a deploy makes on its secrets.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/secret.pb.h"

namespace uc::secrets {

absl::StatusOr<v1::SecretInfo> SetSecret(const store::Mirror& mirror,
                                         const v1::SetSecretRequest& request, absl::Time now);
v1::ListSecretsResponse ListSecrets(const store::ClusterView& view);
absl::Status RemoveSecrets(const store::Mirror& mirror, const v1::RemoveSecretsRequest& request);
absl::StatusOr<v1::SecretInfo> ShareSecret(const store::Mirror& mirror,
                                           const v1::ShareSecretRequest& request);

// Records that the unclaimed secrets which the deployment names belong to its project. Returns
// Aborted if another project has claimed one of them first.
absl::Status ClaimSecrets(const store::Mirror& mirror, const v1::Deployment& deployment);

}  // namespace uc::secrets

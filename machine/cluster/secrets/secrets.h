// The calls of secret.proto.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/secret.pb.h"

namespace uc {

absl::StatusOr<v1::SecretInfo> SetSecret(const Mirror& mirror, const v1::SetSecretRequest& request,
                                         absl::Time now);
v1::ListSecretsResponse ListSecrets(const ClusterView& view);
absl::Status RemoveSecrets(const Mirror& mirror, const v1::RemoveSecretsRequest& request);
absl::StatusOr<v1::SecretInfo> ShareSecret(const Mirror& mirror,
                                           const v1::ShareSecretRequest& request);

// Records that the secrets which the deployment names belong to its project, where no project had
// claimed them. Aborted if another project has come first.
absl::Status ClaimSecrets(const Mirror& mirror, const v1::Deployment& deployment);

}  // namespace uc

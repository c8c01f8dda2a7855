// The calls of secret.proto.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/store/mirror.h"
#include "uc/v1/secret.pb.h"

namespace uc {

absl::StatusOr<v1::SecretInfo> SetSecret(const Mirror& mirror, const v1::SetSecretRequest& request,
                                         absl::Time now);
v1::ListSecretsResponse ListSecrets(const ClusterView& view);
absl::Status RemoveSecrets(const Mirror& mirror, const v1::RemoveSecretsRequest& request);

}  // namespace uc

// Validates specs, deployments and names. Every error is InvalidArgument, and an error in a spec
// names the service and the field.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// A deployment is sent in one message, and a spec is stored in one transaction. Both are limited to
// 4 MiB.
inline constexpr size_t kMaxDeploymentBytes = 3 << 20;

// Validates a spec as a user may write it. The fields that the resolver fills in may be missing.
absl::Status ValidateSpec(const v1::ServiceSpec& spec);

// Validates a deployment as a daemon requires it. The project's name and the size limits must hold,
// and each spec must be valid and have its defaults, name, hostnames and digest. No two services
// may share a name (in any letter case) or a site, and dependencies may not form a cycle. A
// dependency need not be in the deployment.
absl::Status ValidateResolved(const v1::Deployment& deployment);

// Works like ValidateResolved, but an image need not have a digest.
absl::Status ValidateUnpinned(const v1::Deployment& deployment);

// Accepts the names that Compose allows, up to 63 characters, except the reserved `rr`, `nearest`
// and `m`.
absl::Status ValidateServiceName(absl::string_view name);

// Accepts lower-case letters, digits, dashes and underscores, starting with a letter or digit.
absl::Status ValidateProjectName(absl::string_view name);

// Accepts the values that `stop_signal` and `stop_grace_period` may have.
absl::Status ValidateStop(absl::string_view signal, const google::protobuf::Duration& grace_period);

// Accepts the volume names that Docker allows.
absl::Status ValidateVolumeName(absl::string_view name);

// Accepts the names that Compose allows for a secret or a config.
absl::Status ValidateSecretName(absl::string_view name);

// The size limit of a secret that the cluster stores.
inline constexpr size_t kMaxSecretBytes = 500 << 10;
absl::Status ValidateSecretValue(absl::string_view value);

// Accepts a hostname or a cluster domain, in lower case.
absl::Status ValidateHostname(absl::string_view hostname);

}  // namespace uc

// What makes a spec acceptable. Every error is InvalidArgument, and names the service and field.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "uc/v1/spec.pb.h"

namespace uc {

// A deployment crosses the wire in one message, and a spec is stored in one transaction. Each of
// those holds 4 MiB.
inline constexpr size_t kMaxDeploymentBytes = 3 << 20;

// A spec as a user may write it: whatever the resolver fills in may be missing.
absl::Status ValidateSpec(const v1::ServiceSpec& spec);

// What a daemon accepts: the project's name and the limits, and each spec valid, with its defaults,
// name, hostnames and digest. No two services share a name (in any letter case) or a site, and none
// depends on itself by any path. A dependency need not be in the deployment.
absl::Status ValidateResolved(const v1::Deployment& deployment);

// As ValidateResolved, but an image need not have a digest.
absl::Status ValidateUnpinned(const v1::Deployment& deployment);

// What Compose allows, up to 63 characters, but for the reserved `rr`, `nearest` and `m`.
absl::Status ValidateServiceName(absl::string_view name);

// Lower-case letters, digits, dashes and underscores, starting with a letter or digit.
absl::Status ValidateProjectName(absl::string_view name);

// What `stop_signal` and `stop_grace_period` may be.
absl::Status ValidateStop(absl::string_view signal, const google::protobuf::Duration& grace_period);

// What Docker allows.
absl::Status ValidateVolumeName(absl::string_view name);

// Of a secret or a config: what Compose allows.
absl::Status ValidateSecretName(absl::string_view name);

// Of a secret that the cluster keeps.
inline constexpr size_t kMaxSecretBytes = 500 << 10;
absl::Status ValidateSecretValue(absl::string_view value);

// A hostname or a cluster domain, in lower case.
absl::Status ValidateHostname(absl::string_view hostname);

}  // namespace uc

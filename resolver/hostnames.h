#pragma once

#include <vector>

#include "absl/status/status.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Publishes each service's first HTTP and first HTTPS port under NAME.DOMAIN, beside any outside
// hostname that the port has. If another service holds that name, the service gets
// NAME-PROJECT.DOMAIN, and keeps it. The services must have names.
absl::Status ExpandHostnames(v1::Deployment& deployment, const v1::ResolveContext& context,
                             std::vector<v1::Notice>& notices);

// Whether no public authority would issue a certificate for it.
bool IsPrivateHostname(absl::string_view hostname);

}  // namespace uc

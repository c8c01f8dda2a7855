// The step of resolving that gives HTTP ports their hostnames under the cluster's domain.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// Publishes each service's first HTTP and first HTTPS port under NAME.DOMAIN, in addition to any
// external hostname that the port has. If another service owns that hostname, the service gets
// NAME-PROJECT.DOMAIN, and keeps it in later deploys. The services must already have names.
absl::Status ExpandHostnames(v1::Deployment& deployment, const v1::ResolveContext& context,
                             std::vector<v1::Notice>& notices);

// Returns whether `hostname` is one for which no public authority would issue a certificate.
bool IsPrivateHostname(absl::string_view hostname);

// Returns whether the port has only a path under a hostname that is not named after its service.
// Such a port does not keep another service of the project from getting that hostname.
bool BorrowsHostname(const v1::PortSpec& port, const std::string& project,
                     const std::string& service);

}  // namespace uc

// Who may have which hostname and port.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"

namespace uc {

bool IsHostPort(const v1::PortSpec& port);

// Whether one machine cannot listen for both. Sites of one scheme share a port, and those on
// port 80 share it with the default route.
bool NeedSamePort(const v1::PortSpec& a, const v1::PortSpec& b);

// The claims that will stand once `desired` is committed, but for its own new host ports, which
// depend on placement. Fails if one of its hostnames or ingress ports is taken, or is not served.
absl::StatusOr<std::vector<Claim>> SettleClaims(const v1::Deployment& desired,
                                                const ClusterState& observed);

// "web.shop". A claim with no project and no service is the global snippet's.
std::string Holder(const Claim& claim);

}  // namespace uc

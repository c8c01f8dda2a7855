// Decides whether a service may hold a hostname or a port.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"

namespace uc::plan {

bool IsHostPort(const v1::PortSpec& port);

// Returns whether the port is a default route: TCP port 80 or 443 of the whole cluster, to which
// the ingress passes what no site claims.
bool IsDefaultRoute(const v1::PortSpec& port);

// Returns whether the two ports conflict, so that one machine cannot listen for both. Sites with
// the same scheme can share a port, and sites on 80 or 443 can share it with a default route.
bool NeedSamePort(const v1::PortSpec& a, const v1::PortSpec& b);

// Returns the claims that will hold once `deployment` is committed, except for its new host ports,
// which depend on placement. Fails if one of its hostnames or ingress ports is taken, or is one
// that the ingress cannot serve.
absl::StatusOr<std::vector<Claim>> ClaimsAfterCommit(const v1::Deployment& deployment,
                                                     const ClusterState& observed);

// Returns a name such as "web.shop". A claim with no project and no service belongs to the global
// snippet.
std::string ClaimHolderName(const Claim& claim);

}  // namespace uc::plan

// Validates peers and endpoints before they are given to WireGuard.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/network/mesh/mesh.h"

namespace uc::mesh {

// Checks that `endpoint` has the form IPV4:PORT or [IPV6]:PORT.
absl::Status CheckEndpoint(const std::string& endpoint);

// Validates and filters `peers` as Mesh::SetPeers describes, for the machine that has `subnet`. A
// bad endpoint is logged and left out, so that it cannot cut a machine off from its other peers.
absl::StatusOr<std::vector<Peer>> UsablePeers(std::vector<Peer> peers, const Ipv4Prefix& network,
                                              const Ipv4Prefix& subnet);

// Returns WireGuard's allowed IPs for `peer`: its subnet, or only its mesh address if it is
// evicted.
Ipv4Prefix AllowedAddresses(const Peer& peer);

}  // namespace uc::mesh

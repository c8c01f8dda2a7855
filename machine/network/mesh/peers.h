// Which peers and endpoints may be given to WireGuard.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"
#include "machine/network/mesh/mesh.h"

namespace uc {

// OK for IPV4:PORT and [IPV6]:PORT.
absl::Status CheckMeshEndpoint(const std::string& endpoint);

// Returns `peers` as Mesh::SetPeers describes, for the machine that has `subnet`. A bad endpoint is
// logged and left out, so that it cannot keep a machine from its other peers.
absl::StatusOr<std::vector<MeshPeer>> UsablePeers(std::vector<MeshPeer> peers,
                                                  const Ipv4Prefix& network,
                                                  const Ipv4Prefix& subnet);

// The addresses that WireGuard exchanges with `peer`.
Ipv4Prefix AllowedAddresses(const MeshPeer& peer);

}  // namespace uc

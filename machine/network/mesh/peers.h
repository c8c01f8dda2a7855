// Validates peers and endpoints before they are given to WireGuard.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/ipv4.h"

namespace uc::mesh {

// Another machine, as the mesh needs to know it.
struct Peer {
  bool operator==(const Peer&) const = default;

  std::string public_key;
  Ipv4Prefix subnet;
  // The peer's endpoints as IP:PORT, which are tried one after another until one answers.
  std::vector<std::string> endpoints;
  // Whether the peer is an evicted machine. If so, only the two daemons may talk, on kPeerPort.
  bool daemon_only = false;
};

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

// The WireGuard mesh between machines, with the routes and firewall rules that it needs.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/network/firewall/conntrack.h"
#include "machine/network/firewall/packet_rules.h"
#include "machine/network/mesh/options.h"
#include "machine/network/mesh/wireguard.h"

namespace uc::mesh {

// Keeps this machine connected to its peers over WireGuard, and owns the firewall that protects the
// mesh. The interface and the rules outlive this object and this process. Thread-safe.
class Mesh {
 public:
  // Sets up the firewall and then the interface, or adopts both without dropping a packet. From
  // then on the mesh repairs them in the background, for example after a restart of wireguard-go or
  // Docker.
  static absl::StatusOr<std::unique_ptr<Mesh>> Start(Options options);

  // Removes everything that Start has set up. No Mesh may exist during the call.
  static absl::Status Remove(const process::Folders& folders);

  virtual ~Mesh() = default;

  // Replaces the peers without disturbing the links to unchanged ones. A daemon_only peer is left
  // out if another peer now has its subnet. A bad key or any other clash is InvalidArgument, and
  // changes nothing.
  virtual absl::Status SetPeers(std::vector<Peer> peers) = 0;

  // Replaces Options::public_ports. The call costs nothing if the ports are unchanged.
  virtual absl::Status SetPublicPorts(std::vector<uint16_t> ports) = 0;

  // Lets in the join port like a public port. Zero closes it.
  virtual absl::Status SetJoinPort(uint16_t port) = 0;

  // Replaces the rules that forward ports and isolate networks. Until the first call, the rules of
  // the previous daemon stay in force.
  virtual absl::Status SetPacketRules(const firewall::PacketRules& rules) = 0;

  // Returns the flows that the kernel tracks for those rules.
  virtual absl::StatusOr<std::vector<firewall::Flow>> ListFlows() const {
    return firewall::ListFlows();
  }

  // Restores the firewall's rules at once. Call this after Docker has rewritten its own rules.
  virtual absl::Status RepairFirewall() = 0;
  // Returns whether Docker's rules for host ports have been flushed. Only Docker can restore them.
  virtual bool HasLostDockerNat() const { return false; }

  virtual absl::StatusOr<std::vector<LinkStatus>> Links() const = 0;

  // Returns "kernel" or "wireguard-go".
  virtual std::string implementation() const = 0;
};

}  // namespace uc::mesh

// The WireGuard mesh between machines, with the routes and firewall rules that it needs.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/ipv4.h"
#include "machine/host/process/folders.h"
#include "machine/network/firewall/packet_rules.h"

namespace uc::mesh {

inline constexpr size_t kKeyBytes = 32;

// A WireGuard key pair. Both keys are in base64.
struct KeyPair {
  std::string private_key;
  std::string public_key;
};

KeyPair GenerateKeyPair();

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

// What WireGuard reports about the link to one peer.
struct LinkStatus {
  std::string public_key;
  // The endpoint that WireGuard is using.
  std::string endpoint;
  absl::Time last_handshake = absl::InfinitePast();
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
};

// Keeps this machine connected to its peers over WireGuard, and owns the firewall that protects the
// mesh. The interface and the rules outlive this object and this process. Thread-safe.
class Mesh {
 public:
  struct Options {
    process::Folders folders;
    std::string private_key;
    // The cluster's whole network, and this machine's part of it.
    Ipv4Prefix network;
    Ipv4Prefix subnet;
    uint16_t port = 0;
    // The MTU of the mesh interface. Zero means 1420.
    int mtu = 0;
    std::vector<Peer> peers;
    // TCP ports to let in through a host firewall such as ufw, as Docker does for the ports that it
    // publishes.
    std::vector<uint16_t> public_ports;
  };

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

  // Restores the firewall's rules at once. Call this after Docker has rewritten its own rules.
  virtual absl::Status RepairFirewall() = 0;

  virtual absl::StatusOr<std::vector<LinkStatus>> Links() const = 0;

  // Returns "kernel" or "wireguard-go".
  virtual std::string implementation() const = 0;
};

}  // namespace uc::mesh

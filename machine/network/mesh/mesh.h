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

namespace uc {

inline constexpr size_t kMeshKeyBytes = 32;

// Both in base64.
struct MeshKeys {
  std::string private_key;
  std::string public_key;
};

MeshKeys GenerateMeshKeys();

struct MeshPeer {
  bool operator==(const MeshPeer&) const = default;

  std::string public_key;
  Ipv4Prefix subnet;
  // IP:PORT, tried in turn until one answers.
  std::vector<std::string> endpoints;
  // An evicted machine: only the two daemons may talk, on kPeerPort.
  bool daemon_only = false;
};

struct MeshLink {
  std::string public_key;
  // The one in use.
  std::string endpoint;
  absl::Time last_handshake = absl::InfinitePast();
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
};

// Thread-safe. The interface and the rules outlive this object and this process.
class Mesh {
 public:
  struct Options {
    Folders folders;
    std::string private_key;
    Ipv4Prefix network;
    Ipv4Prefix subnet;
    uint16_t port = 0;
    // Of the mesh interface; 0 means 1420.
    int mtu = 0;
    std::vector<MeshPeer> peers;
    // TCP ports to let in through a host firewall such as ufw, as Docker does for those it
    // publishes.
    std::vector<uint16_t> public_ports;
  };

  // Sets up the firewall, then the interface, or adopts them without dropping a packet. From then
  // on it repairs them, as after a restart of wireguard-go or Docker.
  static absl::StatusOr<std::unique_ptr<Mesh>> Start(Options options);

  // Removes all that Start made. No Mesh may exist.
  static absl::Status Remove(const Folders& folders);

  virtual ~Mesh() = default;

  // Links to unchanged peers are not disturbed. A daemon_only peer whose subnet another peer now
  // has is left out. InvalidArgument, and no change, for a bad key or any other clash.
  virtual absl::Status SetPeers(std::vector<MeshPeer> peers) = 0;

  // Replaces Options::public_ports. It costs nothing if they are the same.
  virtual absl::Status SetPublicPorts(std::vector<uint16_t> ports) = 0;

  // Lets in one more TCP port in the same way, or with zero none.
  virtual absl::Status SetJoinPort(uint16_t port) = 0;

  // Until the first call, those of an earlier daemon stay in force.
  virtual absl::Status SetPacketRules(const PacketRules& rules) = 0;

  // Puts the rules back now, after Docker has rewritten its own.
  virtual absl::Status RepairFirewall() = 0;

  virtual absl::StatusOr<std::vector<MeshLink>> Links() const = 0;

  // "kernel" or "wireguard-go".
  virtual std::string implementation() const = 0;
};

}  // namespace uc

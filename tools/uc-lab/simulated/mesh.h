#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "machine/network/mesh/mesh.h"

namespace uc::lab {

// A mesh that sets up neither WireGuard nor a firewall. The daemon's network namespace must already
// have its mesh address, and a plain route to the other machines.
class SimulatedMesh final : public mesh::Mesh {
 public:
  absl::Status SetPeers(std::vector<mesh::Peer> /*peers*/) override { return {}; }
  absl::Status SetPublicPorts(std::vector<uint16_t> /*ports*/) override { return {}; }
  absl::Status SetJoinPort(uint16_t /*port*/) override { return {}; }
  absl::Status SetPacketRules(const firewall::PacketRules& /*rules*/) override { return {}; }
  // No flow passes rules that do not exist, and the kernel's table is all machines' together.
  absl::StatusOr<std::vector<firewall::Flow>> ListFlows() const override {
    return std::vector<firewall::Flow>();
  }
  absl::Status RepairFirewall() override { return {}; }
  absl::StatusOr<std::vector<mesh::LinkStatus>> Links() const override {
    return std::vector<mesh::LinkStatus>();
  }
  std::string implementation() const override { return "simulated"; }
};

}  // namespace uc::lab

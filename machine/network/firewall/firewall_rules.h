// The text of the mesh's firewall rules. A packet passes only if every table lets it, so what must
// be refused is in an nftables table of our own, and what must be let through is in iptables, ahead
// of the rules of Docker and ufw.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/ipv4.h"

namespace uc {

// In the family "ip".
inline constexpr char kMeshTable[] = "uc-mesh";

struct FirewallPolicy {
  bool operator==(const FirewallPolicy&) const = default;

  Ipv4Prefix network;
  Ipv4Prefix subnet;
  uint16_t wireguard_port = 0;
  // The subnets of daemon_only peers.
  std::vector<Ipv4Prefix> evicted;
  std::vector<uint16_t> public_ports;
  // One more of those, or zero.
  uint16_t join_port = 0;
};

// Input for `nft -f` that replaces the table in one transaction.
std::string NftablesScript(const FirewallPolicy& policy);

// Input for `nft -f` that removes the table, if it is there.
std::string NftablesRemoval();

// Given the output of iptables-save, these return input for `iptables-restore --noflush`, or
// nothing if nothing needs to change.
std::string IptablesRepairs(const FirewallPolicy& policy, absl::string_view saved);
std::string IptablesRemoval(absl::string_view saved);

}  // namespace uc

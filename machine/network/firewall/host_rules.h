// Generates the text of the mesh's firewall rules. A packet passes only if every table accepts it.
// So the rules that refuse packets are in an nftables table of uc's own, and the rules that accept
// packets are in iptables, ahead of the rules of Docker and ufw.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/ipv4.h"

namespace uc::firewall {

// The name of uc's nftables table for the mesh, in the family "ip".
inline constexpr char kMeshTable[] = "uc-mesh";

// The addresses and ports from which the mesh's firewall rules are generated.
struct FirewallPolicy {
  bool operator==(const FirewallPolicy&) const = default;

  // The cluster's whole network, and this machine's part of it.
  Ipv4Prefix network;
  Ipv4Prefix subnet;
  uint16_t wireguard_port = 0;
  // The subnets of evicted machines, which may only talk to this machine's daemon.
  std::vector<Ipv4Prefix> evicted;
  // The TCP ports to open in the host's firewall.
  std::vector<uint16_t> public_ports;
  // The join port, which is opened like a public port. Zero means none.
  uint16_t join_port = 0;
};

struct OpenPort {
  // "tcp" or "udp".
  std::string protocol;
  uint16_t number = 0;
};

// Returns the ports that must be open to everyone, over IPv4 and IPv6.
std::vector<OpenPort> OpenPortsOf(const FirewallPolicy& policy);

// Returns input for `nft -f` that replaces the table in one transaction.
std::string NftablesScript(const FirewallPolicy& policy);

// Returns input for `nft -f` that removes the table if it exists.
std::string NftablesRemoval();

// IptablesRepairs installs uc's rules, and IptablesRemoval removes them. Both take the output of
// iptables-save, and return input for `iptables-restore --noflush`, which is empty if nothing needs
// to change.
std::string IptablesRepairs(const FirewallPolicy& policy, absl::string_view saved);
std::string IptablesRemoval(absl::string_view saved);
// Like IptablesRepairs, for ip6tables. A host that has no rules there gets none.
std::string Ip6tablesRepairs(const FirewallPolicy& policy, absl::string_view saved);
// Like IptablesRepairs, for the rule that lets containers reach the outside when Docker's is gone.
std::string IptablesNatRepairs(const FirewallPolicy& policy, absl::string_view saved);

// The state of the rules with which Docker forwards host ports. Only Docker can restore them.
enum class DockerNat : uint8_t { kAbsent, kFlushed, kInForce };
DockerNat FindDockerNat(absl::string_view saved);

}  // namespace uc::firewall

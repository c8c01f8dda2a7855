// Generates the nftables rules that follow the routing table. They forward the cluster's TCP and
// UDP ports, and isolate networks from each other. router::PacketRouter produces their input.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc::firewall {

// The name of a table in the family "ip" and, while any containers are isolated, of another in the
// family "bridge". While ports are forwarded, the family "ip6" has one too.
inline constexpr char kRoutesTable[] = "uc-routes";

// The bit in the conntrack mark of each flow that these rules have forwarded.
inline constexpr uint32_t kForwardedMark = 0x01000000;

// Describes which ports this machine forwards, and which containers may reach each other.
struct PacketRules {
  // `members` are containers on this machine that have the same networks. `peers` are all the
  // containers that share a network with them.
  struct Group {
    bool operator==(const Group&) const = default;

    std::set<Ipv4Address> members;
    std::set<Ipv4Address> peers;
  };

  bool operator==(const PacketRules&) const = default;

  // The backends of each port. New flows go to them round-robin, and are refused if there are none.
  std::map<routes::RoutingTable::Port, std::vector<routes::Backend>> ports;
  // A packet passes between two `isolated` addresses only if one is a member of a group and the
  // other is a peer in that group, and a member calls no other address on another machine. Both
  // fields are empty if this machine's containers may reach all others.
  std::set<Ipv4Address> isolated;
  std::vector<Group> groups;
  // The containers that may not open connections to anything outside the cluster.
  std::set<Ipv4Address> internal;
  // Where each service's address leads. service_rules.h turns this field into rules.
  SharedMap<Ipv4Address, routes::Balancer> balancers;
};

// Returns input for `nft -f` that replaces the rules in one transaction. Nothing sent to the
// machine's mesh address is forwarded, because that address belongs to the daemon.
std::string IpRulesScript(const PacketRules& rules, const Ipv4Prefix& subnet);

// Returns the script that sends these ports to the relay over IPv6. It is empty if there are none.
std::string RelayRulesScript(const std::vector<routes::RoutingTable::Port>& ports);

// Returns the script for packets between two containers on this machine. The script is empty if no
// container is isolated.
std::string BridgeRulesScript(const PacketRules& rules);

}  // namespace uc::firewall

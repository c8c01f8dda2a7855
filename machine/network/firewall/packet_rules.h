// The nftables rules that follow the routes: the cluster's TCP and UDP ports, and the isolation of
// networks.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/ipv4.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

// One in the family "ip" and, while any containers are isolated, one in "bridge".
inline constexpr char kRoutesTable[] = "uc-routes";

// The bit in the conntrack mark of each flow that these rules have forwarded.
inline constexpr uint32_t kForwardedMark = 0x01000000;

struct PacketRules {
  // Containers of this machine that have the same networks, and all that share one with them.
  struct Group {
    bool operator==(const Group&) const = default;

    std::set<Ipv4Address> members;
    std::set<Ipv4Address> peers;
  };

  bool operator==(const PacketRules&) const = default;

  // New flows to a port go to its backends in turn, and are refused if it has none.
  std::map<RoutingTable::Port, std::vector<Backend>> ports;
  // A packet passes between two of the `isolated` addresses only if one is a member of a group, and
  // the other its peer. Both are empty if this machine's containers may reach every other.
  std::set<Ipv4Address> isolated;
  std::vector<Group> groups;
  // These containers open no connection to anything outside the cluster.
  std::set<Ipv4Address> internal;
};

// Input for `nft -f` that replaces the rules in one transaction. The machine's mesh address is
// left to the daemon: nothing sent to it is forwarded.
std::string IpRulesScript(const PacketRules& rules, const Ipv4Prefix& subnet);

// The same for packets between two containers of this machine. Empty if none is isolated.
std::string BridgeRulesScript(const PacketRules& rules);

}  // namespace uc

// The nftables rules that follow the routes: the cluster's TCP and UDP ports, and the walls between
// networks.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/ipv4.h"
#include "machine/routes/routing_table.h"

namespace uc {

// One in the family "ip" and, while there are walls, one in "bridge".
inline constexpr char kRoutesTable[] = "uc-routes";

// The bit in the conntrack mark of each flow that these rules have forwarded.
inline constexpr uint32_t kForwardedMark = 0x01000000;

struct PacketRules {
  // No packet passes between an address of one side and an address of the other.
  struct Wall {
    bool operator==(const Wall&) const = default;

    std::set<Ipv4Address> inside;
    std::set<Ipv4Address> outside;
  };

  bool operator==(const PacketRules&) const = default;

  // New flows to a port go to its backends in turn, and are refused if it has none.
  std::map<RoutingTable::Port, std::vector<Backend>> ports;
  std::vector<Wall> walls;
};

// Input for `nft -f` that replaces the rules in one transaction. The machine's mesh address is
// left to the daemon: nothing sent to it is forwarded.
std::string IpRulesScript(const PacketRules& rules, const Ipv4Prefix& subnet);

// The same for packets between two containers of this machine. Empty if there are no walls.
std::string BridgeRulesScript(const PacketRules& rules);

}  // namespace uc

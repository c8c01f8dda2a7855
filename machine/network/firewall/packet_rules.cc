#include "machine/network/firewall/packet_rules.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "machine/host/ports/ports.h"

namespace uc::firewall {
namespace {

// The script flushes the table, which keeps the chains hooked, and the ports' rules use no sets. So
// no packet falls between the old rules and the new. The only loopback address whose ports are
// forwarded is 127.0.0.1.
constexpr char kIpTable[] = R"(add table ip $TABLE
flush table ip $TABLE
table ip $TABLE {
  chain arriving {
    type nat hook prerouting priority -110;
    ip daddr != $SELF fib daddr type local goto ports
  }

  chain own {
    type nat hook output priority -110;
    ip daddr != $SELF fib daddr type local goto ports
  }

  chain ports {
    ip daddr 127.0.0.0/8 ip daddr != 127.0.0.1 accept
$PORTS  }

  # A replica sees the visitor's own address, unless its answer would then miss this machine.
  chain leaving {
    type nat hook postrouting priority 80;
    ct mark & $MARK == 0 accept
    oifname "$MESH" snat to $SELF
    ip saddr 127.0.0.0/8 snat to $SELF
    ip saddr $SUBNET snat to $SELF
  }

  chain unserved {
    type filter hook input priority -10;
    ct state != new accept
    ip saddr $RELAY_SOURCE reject
    ip daddr $SELF accept
    ip daddr 127.0.0.0/8 ip daddr != 127.0.0.1 accept
$UNSERVED  }

  # A published port is open to every network, but a service's address is not. The bridge's rules
  # see only a packet's mark.
  chain published {
    type filter hook prerouting priority -90;
$EXEMPTION  }

  chain walls {
    type filter hook forward priority -10;
    ct status dnat ct original ip daddr != $SERVICES accept
$INTERNAL$ISOLATION$STRANGERS  }
}
)";

// Containers have no IPv6, so a process relays it: see machine/network/relay. Only the port is
// translated, so that answers come from the address that the visitor called.
constexpr char kRelayTable[] = R"(add table ip6 $TABLE
flush table ip6 $TABLE
table ip6 $TABLE {
  chain arriving {
    type nat hook prerouting priority -110;
    fib daddr type local goto ports
  }

  chain own {
    type nat hook output priority -110;
    fib daddr type local goto ports
  }

  chain ports {
$PORTS  }

  chain relay {
    meta l4proto { tcp, udp } ct mark set ct mark | $MARK dnat to :$RELAY_PORT
  }

  chain direct {
    type filter hook input priority -10;
    ct state new ct mark & $MARK == 0 meta l4proto { tcp, udp } th dport $RELAY_PORT reject
  }
}
)";

constexpr char kExemption[] =
    "    iifname \"$BRIDGE\" ct status dnat ct original ip daddr != $SERVICES"
    " meta mark set meta mark | $MARK\n";

constexpr char kBridgeTable[] = R"(add table bridge $TABLE
flush table bridge $TABLE
table bridge $TABLE {
  chain walls {
    type filter hook forward priority -200;
    meta mark & $MARK != 0 accept
$ISOLATION  }
}
)";

std::string PortMatch(const routes::RoutingTable::Port& port) {
  return absl::StrCat("    ", port.udp ? "udp" : "tcp", " dport ", port.number);
}

// Spreads flows evenly over a port's N backends: the first rule takes one flow in N, the next takes
// one in N - 1 of the rest, and so on.
std::string ForwardingRules(const PacketRules& rules) {
  std::string text;
  for (const auto& [port, backends] : rules.ports) {
    size_t left = backends.size();
    for (const routes::Backend& backend : backends) {
      absl::StrAppend(&text, PortMatch(port),
                      left > 1 ? absl::StrCat(" numgen inc mod ", left, " 0") : "",
                      " ct mark set ct mark | $MARK dnat to ", backend.address.ToString(), ":",
                      backend.port, "\n");
      --left;
    }
  }
  return text;
}

std::string RejectRules(const PacketRules& rules) {
  std::string text;
  for (const auto& [port, backends] : rules.ports) {
    if (!backends.empty()) continue;
    absl::StrAppend(&text, PortMatch(port), port.udp ? " reject\n" : " reject with tcp reset\n");
  }
  return text;
}

std::string SetOf(const std::set<Ipv4Address>& addresses) {
  const auto write = [](std::string* out, Ipv4Address address) { *out += address.ToString(); };
  return absl::StrCat("{ ", absl::StrJoin(addresses, ", ", write), " }");
}

// The rules list what may pass, so that their size does not grow with the square of the projects.
std::string IsolationRules(const PacketRules& rules) {
  if (rules.isolated.empty()) return "";
  std::string text;
  for (const PacketRules::Group& group : rules.groups) {
    const std::string members = SetOf(group.members);
    const std::string peers = SetOf(group.peers);
    absl::StrAppend(&text, "    ip saddr ", members, " ip daddr ", peers, " accept\n");
    absl::StrAppend(&text, "    ip saddr ", peers, " ip daddr ", members, " accept\n");
  }
  const std::string isolated = SetOf(rules.isolated);
  return absl::StrCat(text, "    ip saddr ", isolated, " ip daddr ", isolated, " drop\n");
}

// A machine learns late of the containers that share no network with its own. So of the other
// machines' addresses, a container may call only its peers and the machines themselves.
std::string StrangerRules(const PacketRules& rules) {
  std::string text;
  for (const PacketRules::Group& group : rules.groups) {
    absl::StrAppend(&text, "    ip saddr ", SetOf(group.members),
                    R"( oifname "$MESH" ip daddr & 0.0.0.255 != 0.0.0.1 ct state new drop)", "\n");
  }
  return text;
}

std::string InternalRule(const PacketRules& rules) {
  if (rules.internal.empty()) return "";
  return absl::StrCat("    ip saddr ", SetOf(rules.internal),
                      R"( oifname != { "$BRIDGE", "$MESH" } reject with icmp type net-unreachable)",
                      "\n");
}

std::string ExpandNames(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"$TABLE", kRoutesTable},
                                    {"$SERVICES", routes::kServiceRange.ToString()},
                                    {"$RELAY_SOURCE", ports::kRelaySource.ToString()},
                                    {"$RELAY_PORT", absl::StrCat(ports::kRelayPort)},
                                    {"$MESH", ports::kMeshInterface},
                                    {"$BRIDGE", ports::kBridgeInterface},
                                    {"$MARK", absl::StrCat(kForwardedMark)}});
}

}  // namespace

std::string IpRulesScript(const PacketRules& rules, const Ipv4Prefix& subnet) {
  return ExpandNames(
      absl::StrReplaceAll(kIpTable, {{"$SELF", ports::MachineAddress(subnet).ToString()},
                                     {"$SUBNET", subnet.ToString()},
                                     {"$PORTS", ForwardingRules(rules)},
                                     {"$UNSERVED", RejectRules(rules)},
                                     {"$EXEMPTION", rules.isolated.empty() ? "" : kExemption},
                                     {"$INTERNAL", InternalRule(rules)},
                                     {"$STRANGERS", StrangerRules(rules)},
                                     {"$ISOLATION", IsolationRules(rules)}}));
}

std::string RelayRulesScript(const std::vector<routes::RoutingTable::Port>& ports) {
  if (ports.empty()) return "";
  std::string rules;
  for (const routes::RoutingTable::Port& port : ports)
    absl::StrAppend(&rules, PortMatch(port), " goto relay\n");
  return ExpandNames(absl::StrReplaceAll(kRelayTable, {{"$PORTS", rules}}));
}

std::string BridgeRulesScript(const PacketRules& rules) {
  if (rules.isolated.empty()) return "";
  return ExpandNames(absl::StrReplaceAll(kBridgeTable, {{"$ISOLATION", IsolationRules(rules)}}));
}

}  // namespace uc::firewall

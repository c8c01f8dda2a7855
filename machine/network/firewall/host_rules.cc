#include "machine/network/firewall/host_rules.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "machine/host/ports/ports.h"
#include "machine/network/firewall/packet_rules.h"

namespace uc::firewall {
namespace {

// The number of a protected port can also be the source port of a client, or of this machine's own
// connection. So replies are accepted ahead of each rule that protects a port.
constexpr char kTable[] = R"(table ip $TABLE {
  set evicted {
    type ipv4_addr; flags interval; $EVICTED
  }

  # The rules below trust source addresses, so forged ones go first.
  chain sources {
    type filter hook prerouting priority raw;
    iifname { "$MESH", "$BRIDGE" } ip daddr 127.0.0.0/8 drop
    iifname { "$MESH", "$BRIDGE" } ip saddr 127.0.0.0/8 drop
    iifname { "lo", "$MESH" } accept
    iifname "$BRIDGE" ip saddr $SUBNET ip saddr != $SELF accept
    ip saddr $NETWORK drop
  }

  chain input {
    type filter hook input priority filter - 10;
    ip saddr @evicted jump daemons_only
    ip daddr != $SELF accept
    iifname "lo" accept
    ct direction reply accept
    tcp dport $CONTROL_PORTS iifname "$MESH" ip saddr $IS_MACHINE accept
    tcp dport $CONTROL_PORTS goto refuse
    meta l4proto { tcp, udp } th dport $DNS_PORT iifname "$BRIDGE" ip saddr $SUBNET accept
    meta l4proto { tcp, udp } th dport $DNS_PORT goto refuse
    udp dport $INGRESS_DNS_PORT goto refuse
    tcp dport $METRICS_PORT iifname != { "$MESH", "$BRIDGE" } goto refuse
  }

  chain output {
    type filter hook output priority filter - 10;
    ip daddr != $NETWORK accept
    ip daddr @evicted jump daemons_only
    ct direction reply accept
    ip daddr $IS_MACHINE tcp dport $CONTROL_PORTS meta skuid != 0 goto refuse
    ip daddr $SELF udp dport $INGRESS_DNS_PORT meta skuid != 0 goto refuse
  }

  chain forward {
    type filter hook forward priority filter - 10;
    ip saddr @evicted drop
    ip daddr @evicted goto refuse
    iifname "$MESH" oifname != "$BRIDGE" ct direction original drop
    oifname "$MESH" jump into_mesh
  }

  # Docker would masquerade the containers of its other networks as this machine.
  chain into_mesh {
    tcp flags & (syn | rst) == syn tcp option maxseg size set rt mtu
    iifname "$BRIDGE" ip saddr $SUBNET ct direction reply accept
    ip daddr $IS_MACHINE tcp dport $CONTROL_PORTS goto refuse
    iifname "$BRIDGE" ip saddr $SUBNET accept
    ct status dnat accept
    drop
  }

  chain daemons_only {
    meta l4proto { tcp, udp } th dport $PEER_PORT return
    tcp sport $PEER_PORT ct direction reply return
    drop
  }

  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject
  }

  # A connection's source is translated once. Translating it to itself, first, keeps Docker's
  # masquerade off it, whichever backend holds that rule and whenever it is written.
  chain keep_source {
    type nat hook postrouting priority srcnat - 10;
    oifname "$MESH" ip saddr $SUBNET snat to ip saddr
  }
}
)";

// These rules are written exactly as iptables-save prints them, so that the two can be compared.
constexpr char kInputRules[] =
    R"(-d $SELF/32 -i $MESH -p tcp -m tcp --dport $PEER_PORT:$LAST_CONTROL_PORT -j ACCEPT
-d $SELF/32 -i $MESH -p icmp -j ACCEPT
-d $SELF/32 -i $BRIDGE -p udp -m udp --dport $DNS_PORT -j ACCEPT
-d $SELF/32 -i $BRIDGE -p tcp -m tcp --dport $DNS_PORT -j ACCEPT
-s $NETWORK -d $SELF/32 -p tcp -m tcp --dport $METRICS_PORT -j ACCEPT
-d $SELF/32 -m connmark --mark $MARK/$MARK -j ACCEPT
-d $SELF/32 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT)";
constexpr char kForwardRules[] = R"(-d $SUBNET -i $MESH -o $BRIDGE -j ACCEPT
-s $SUBNET -i $BRIDGE -o $MESH -j ACCEPT
-s $SUBNET -d $SUBNET -i $BRIDGE -o $BRIDGE -j ACCEPT
-m connmark --mark $MARK/$MARK -j ACCEPT)";

// These rules stand in for Docker's own, which nothing restores after a flush. They are reached
// only by packets on which neither Docker nor the administrator has decided. Docker's other
// networks stay out of reach.
constexpr char kBridgeRules[] = R"(-i $BRIDGE -o docker0 -j RETURN
-i $BRIDGE -o br-+ -j RETURN
-s $SUBNET -i $BRIDGE -j ACCEPT
-o $BRIDGE -m conntrack --ctstate RELATED,ESTABLISHED,DNAT -j ACCEPT)";
constexpr char kMasqueradeRules[] = R"(-s $SELF/32 -j RETURN
-o $MESH -j RETURN
-s $SUBNET ! -o $BRIDGE -j MASQUERADE)";

// Docker 28 drops what comes to a container's address from another interface. Its option against
// that is missing in 28.0 and 28.1, and in a network that an older Docker has made.
constexpr char kMeshToContainersRule[] = "-d $SUBNET -i $MESH -j ACCEPT";

// The connections to published ports, which packet_rules.cc has sent to the relay.
constexpr char kRelayedRule[] = "-m connmark --mark $MARK/$MARK -j ACCEPT";

constexpr char kRawChain[] = "UC-RAW";
constexpr char kBridgeChain[] = "UC-BRIDGE";
constexpr char kMasqueradeChain[] = "UC-MASQUERADE";
constexpr char kInputChain[] = "UC-INPUT";
constexpr char kForwardChain[] = "UC-FORWARD";
constexpr char kDockerChain[] = "DOCKER-USER";

struct Jump {
  const char* from;
  const char* to;
};

constexpr Jump kInputJump = {"INPUT", kInputChain};
constexpr Jump kRawJump = {"PREROUTING", kRawChain};

// Docker keeps DOCKER-USER ahead of its own rules, and keeps that chain if it exists when Docker
// starts. With Docker's nftables backend nothing jumps to that chain, so the jump from FORWARD is
// needed to get past ufw.
constexpr std::array<Jump, 3> kJumps = {
    {kInputJump, {"FORWARD", kForwardChain}, {kDockerChain, kForwardChain}}};

// These two jumps are appended, and Docker inserts its own rules ahead of them.
constexpr Jump kBridgeJump = {"FORWARD", kBridgeChain};
constexpr Jump kMasqueradeJump = {"POSTROUTING", kMasqueradeChain};

// The rules of each chain, by the chain's name.
using Chains = std::map<std::string, std::vector<std::string>>;

std::string ExpandPolicy(absl::string_view text, const FirewallPolicy& policy) {
  const std::string evicted =
      absl::StrJoin(policy.evicted, ", ",
                    [](std::string* out, const Ipv4Prefix& subnet) { *out += subnet.ToString(); });
  const Ipv4Address host_bits = {static_cast<uint32_t>(policy.subnet.size() - 1)};
  return absl::StrReplaceAll(
      text, {{"$TABLE", kMeshTable},
             {"$MARK", absl::StrCat("0x", absl::Hex(kForwardedMark))},
             {"$MESH", ports::kMeshInterface},
             {"$BRIDGE", ports::kBridgeInterface},
             {"$NETWORK", policy.network.ToString()},
             {"$SUBNET", policy.subnet.ToString()},
             {"$SELF", ports::MachineAddress(policy.subnet).ToString()},
             {"$IS_MACHINE", absl::StrCat("& ", host_bits.ToString(), " == 0.0.0.1")},
             {"$EVICTED", evicted.empty() ? "" : absl::StrCat("elements = { ", evicted, " }")},
             {"$CONTROL_PORTS", absl::StrCat(ports::kPeerPort, "-", ports::kStorePeerPort)},
             {"$PEER_PORT", absl::StrCat(ports::kPeerPort)},
             {"$LAST_CONTROL_PORT", absl::StrCat(ports::kStorePeerPort)},
             {"$METRICS_PORT", absl::StrCat(ports::kMetricsPort)},
             {"$DNS_PORT", absl::StrCat(ports::kDnsPort)},
             {"$INGRESS_DNS_PORT", absl::StrCat(ports::kIngressDnsPort)}});
}

// Returns the rules that open the machine's public ports, followed by `others`.
std::vector<std::string> InputRules(const FirewallPolicy& policy, absl::string_view others) {
  std::vector<std::string> rules;
  for (const OpenPort& port : OpenPortsOf(policy)) {
    rules.push_back(absl::StrCat("-p ", port.protocol, " -m ", port.protocol, " --dport ",
                                 port.number, " -j ACCEPT"));
  }
  const std::vector<std::string> more = absl::StrSplit(ExpandPolicy(others, policy), '\n');
  rules.insert(rules.end(), more.begin(), more.end());
  return rules;
}

Chains WantedChains(const FirewallPolicy& policy) {
  Chains chains;
  chains[kInputChain] = InputRules(policy, kInputRules);
  chains[kForwardChain] = absl::StrSplit(ExpandPolicy(kForwardRules, policy), '\n');
  return chains;
}

Chains ParseTable(absl::string_view saved, absl::string_view table) {
  Chains chains;
  bool in_table = false;
  for (const absl::string_view line : absl::StrSplit(saved, '\n', absl::SkipEmpty())) {
    if (line.front() == '*') in_table = line.substr(1) == table;
    if (!in_table) continue;
    const std::vector<std::string> words = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    if (line.front() == ':') chains.try_emplace(words[0].substr(1));
    if (words[0] == "-A" && words.size() == 3) chains[words[1]].push_back(words[2]);
  }
  return chains;
}

std::string InTable(absl::string_view table, const std::string& commands) {
  return commands.empty() ? "" : absl::StrCat("*", table, "\n", commands, "COMMIT\n");
}

// Returns the commands that give a chain these rules.
std::string ReplaceChain(Chains& found, const std::string& chain,
                         const std::vector<std::string>& rules) {
  if (found[chain] == rules) return "";
  // This line creates the chain, or empties it.
  std::string commands = absl::StrCat(":", chain, " - [0:0]\n");
  for (const std::string& rule : rules) absl::StrAppend(&commands, "-A ", chain, " ", rule, "\n");
  return commands;
}

// Returns the commands that fill the jump's chain, and append the jump if it is missing.
std::string AppendChain(Chains& found, const Jump& jump, const std::string& rules) {
  std::string commands = ReplaceChain(found, jump.to, absl::StrSplit(rules, '\n'));
  const std::string rule = absl::StrCat("-j ", jump.to);
  if (std::ranges::count(found[jump.from], rule) == 0)
    absl::StrAppend(&commands, "-A ", jump.from, " ", rule, "\n");
  return commands;
}

// Returns the commands that put the jump first, unless it is already where packets reach it.
std::string InsertJump(Chains& found, const Jump& jump) {
  const std::vector<std::string>& rules = found[jump.from];
  const std::string rule = absl::StrCat("-j ", jump.to);
  const auto position = std::ranges::find(rules, rule);
  if (position < std::ranges::find(rules, "-j RETURN")) return "";
  return absl::StrCat(
      position == rules.end() ? "" : absl::StrCat("-D ", jump.from, " ", rule, "\n"), "-I ",
      jump.from, " 1 ", rule, "\n");
}

// Returns the commands that fill the jump's chain and put the jump first, if the table is in use.
std::string InsertChain(absl::string_view saved, absl::string_view table, const Jump& jump,
                        const std::vector<std::string>& rules) {
  Chains found = ParseTable(saved, table);
  if (found.empty()) return "";
  const std::string chain = ReplaceChain(found, jump.to, rules);
  return InTable(table, chain + InsertJump(found, jump));
}

// Returns the commands that remove the jumps and the chains that they lead to.
std::string RemoveChains(Chains found, const std::vector<Jump>& jumps) {
  std::string commands;
  for (const Jump& jump : jumps) {
    for (const std::string& rule : found[jump.from]) {
      if (rule != absl::StrCat("-j ", jump.to)) continue;
      absl::StrAppend(&commands, "-D ", jump.from, " ", rule, "\n");
    }
  }
  for (const Jump& jump : jumps) {
    if (found.erase(jump.to) != 0)
      absl::StrAppend(&commands, "-F ", jump.to, "\n-X ", jump.to, "\n");
  }
  return commands;
}

}  // namespace

std::vector<OpenPort> OpenPortsOf(const FirewallPolicy& policy) {
  std::vector<OpenPort> ports = {{"udp", policy.wireguard_port}};
  for (const uint16_t port : policy.public_ports) ports.push_back({"tcp", port});
  if (policy.join_port != 0) ports.push_back({"tcp", policy.join_port});
  return ports;
}

std::string NftablesScript(const FirewallPolicy& policy) {
  return NftablesRemoval() + ExpandPolicy(kTable, policy);
}

std::string NftablesRemoval() {
  return absl::StrCat("add table ip ", kMeshTable, "\ndelete table ip ", kMeshTable, "\n");
}

std::string IptablesRepairs(const FirewallPolicy& policy, absl::string_view saved) {
  Chains found = ParseTable(saved, "filter");
  std::string commands;
  for (const auto& [chain, rules] : WantedChains(policy))
    commands += ReplaceChain(found, chain, rules);
  commands += AppendChain(found, kBridgeJump, ExpandPolicy(kBridgeRules, policy));
  if (!found.contains(kDockerChain)) absl::StrAppend(&commands, "-N ", kDockerChain, "\n");
  for (const Jump& jump : kJumps) commands += InsertJump(found, jump);
  return InTable("filter", commands) +
         InsertChain(saved, "raw", kRawJump, {ExpandPolicy(kMeshToContainersRule, policy)});
}

std::string Ip6tablesRepairs(const FirewallPolicy& policy, absl::string_view saved) {
  return InsertChain(saved, "filter", kInputJump, InputRules(policy, kRelayedRule));
}

std::string IptablesNatRepairs(const FirewallPolicy& policy, absl::string_view saved) {
  Chains found = ParseTable(saved, "nat");
  return InTable("nat",
                 AppendChain(found, kMasqueradeJump, ExpandPolicy(kMasqueradeRules, policy)));
}

std::string IptablesRemoval(absl::string_view saved) {
  std::vector<Jump> jumps(kJumps.begin(), kJumps.end());
  jumps.push_back(kBridgeJump);
  return InTable("filter", RemoveChains(ParseTable(saved, "filter"), jumps)) +
         InTable("raw", RemoveChains(ParseTable(saved, "raw"), {kRawJump})) +
         InTable("nat", RemoveChains(ParseTable(saved, "nat"), {kMasqueradeJump}));
}

DockerNat FindDockerNat(absl::string_view saved) {
  Chains found = ParseTable(saved, "nat");
  if (!found.contains("DOCKER")) return DockerNat::kAbsent;
  const auto leads_to_docker = [](const std::string& rule) { return rule.ends_with("-j DOCKER"); };
  return std::ranges::any_of(found["PREROUTING"], leads_to_docker) ? DockerNat::kInForce
                                                                   : DockerNat::kFlushed;
}

}  // namespace uc::firewall

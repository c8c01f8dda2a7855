#include "machine/network/firewall/service_rules.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "machine/host/ports/ports.h"
#include "machine/network/firewall/packet_rules.h"

namespace uc::firewall {
namespace {

constexpr char kServicesText[] = R"(add table ip $TABLE
delete table ip $TABLE
table ip $TABLE {
  chain refuse {
    meta l4proto tcp reject with tcp reset
    reject
  }

$CHAINS
  map services {
    type ipv4_addr : verdict; $SERVICES
  }

  # Conntrack forgets a first packet that is dropped, so its retransmission is balanced afresh.
  chain balance {
    ct mark set ct mark | $CALL
    ip daddr vmap @services
    drop
  }

$FIXED
  chain arriving {
    type nat hook prerouting priority -110;
    iifname != "$BRIDGE" accept
    ip daddr $RANGE goto balance
    ip daddr != $NETWORK goto fixed
    ct mark set ct mark | $CALL
  }

  chain own {
    type nat hook output priority -110;
    ip daddr $RANGE goto balance
  }

  set to_itself {
    type ipv4_addr . ipv4_addr; elements = { $PAIRS }
  }

  # A replica sees the caller's own address, unless its answer would then miss these rules.
  chain leaving {
    type nat hook postrouting priority 80;
    ct mark & $CALL == 0 accept
    ct original ip daddr $NETWORK accept
    ip saddr . ip daddr @to_itself snat to $SELF
    ip saddr != $SUBNET snat to $SELF
    $NEIGHBOURS
  }

  # Conntrack does not translate a packet that it finds invalid. A caller would answer such a packet
  # from a replica's own address with a reset. The containers need no advice on routes either.
  chain untranslated {
    type filter hook postrouting priority 110;
    ip daddr $RANGE drop
    oifname "$BRIDGE" ip saddr $NETWORK ip saddr != $SELF ip protocol tcp ct state invalid drop
    oifname "$BRIDGE" icmp type redirect drop
  }

  # DivertScript fills this chain.
  chain inspect {
  }

  # The last packet of every write has the flag PSH.
  chain turns {
    ct mark & $WATCHED == 0 accept
    ct mark & $OPAQUE == 0 jump inspect
    tcp flags & psh == 0 accept
    ct direction reply ct mark set ct mark & $NOT_UNANSWERED | $REPLY accept
    ct mark & $UNANSWERED == 0 ct mark set ct mark | $ASKED
  }

  chain arriving_turns {
    type filter hook prerouting priority -150;
    ip protocol tcp goto turns
  }

  chain own_turns {
    type filter hook output priority -150;
    ip protocol tcp goto turns
  }
}
)";

// The payload follows a header of 32 bytes with timestamps, or of 20 without. A comparison with a
// byte of the payload fails if the packet has none.
constexpr char kDivertText[] = R"(table ip $TABLE {
  # Only the first packet of an answer goes to the daemon. What looks like a head while the copy is
  # awaited may be a part of the body, and so is merely dropped.
  chain head {
    meta mark & $COPY != 0 ct mark set ct mark & $NOT_DIVERTING return
    ct mark & $DIVERTING == $DIVERTED ct mark set ct mark & $NOT_DIVERTED drop
    ct mark & $DIVERTED != 0 ct mark set ct mark & $NOT_DIVERT drop
    ct mark & $UNANSWERED == 0 return
    ct mark set ct mark & $NOT_UNANSWERED | $REPLY
    ct mark & $DIVERTING != 0 ct mark set ct mark | $DIVERTED log group $GROUP drop
  }

  chain opaque {
    ct mark set ct mark | $OPAQUE
  }

  chain inspect {
    ct direction original tcp doff 8 @th,256,64 $CONNECT goto opaque
    ct direction original tcp doff 5 @th,160,64 $CONNECT goto opaque
    ct direction original return
    tcp doff 8 @th,256,64 $HTTP @th,320,32 $SWITCHING goto opaque
    tcp doff 5 @th,160,64 $HTTP @th,224,32 $SWITCHING goto opaque
    tcp doff 8 @th,256,64 $HTTP goto head
    tcp doff 5 @th,160,64 $HTTP goto head
    ct mark & $UNANSWERED == 0 return
    tcp doff 8 @th,256,8 <= 255 goto opaque
    tcp doff 5 @th,160,8 <= 255 goto opaque
    tcp flags & psh != 0 goto opaque
  }
}
)";

constexpr char kDetourText[] = R"(add table bridge $TABLE
flush table bridge $TABLE
table bridge $TABLE {
  chain detour {
    type filter hook prerouting priority -300;
    meta pkttype != other accept
    ip saddr $SUBNET ip daddr $SUBNET meta pkttype set host ether daddr set $GATEWAY
  }
}
)";

// The bytes of "HTTP/1.1", " 101" and "CONNECT ".
constexpr char kHttpVersionBytes[] = "0x485454502f312e31";
constexpr char kSwitchingProtocolsBytes[] = "0x20313031";
constexpr char kConnectBytes[] = "0x434f4e4e45435420";

std::string WithMarks(absl::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"$CALL", absl::StrCat(kCallMark)},
                              {"$WATCHED", absl::StrCat(kCallMark | kForwardedMark)},
                              {"$UNANSWERED", absl::StrCat(kUnansweredMark)},
                              {"$NOT_UNANSWERED", absl::StrCat(~kUnansweredMark)},
                              {"$ASKED", absl::StrCat(kUnansweredMark | kRequestMark)},
                              {"$REPLY", absl::StrCat(kReplyMark)},
                              {"$OPAQUE", absl::StrCat(kOpaqueMark)},
                              {"$COPY", absl::StrCat(kForwardedMark)},
                              {"$DIVERTING", absl::StrCat(kDivertMark | kDivertedMark)},
                              {"$NOT_DIVERTING", absl::StrCat(~(kDivertMark | kDivertedMark))},
                              {"$DIVERTED", absl::StrCat(kDivertedMark)},
                              {"$NOT_DIVERTED", absl::StrCat(~kDivertedMark)},
                              {"$NOT_DIVERT", absl::StrCat(~kDivertMark)}});
}

std::string ChainName(Ipv4Address service) { return "to-" + service.ToString(); }

// The first rule takes one connection in N, the next takes one in N - 1 of the rest, and so on.
std::string ServiceChain(Ipv4Address service, const routes::Balancer& balancer) {
  std::string text = absl::StrCat("  chain ", ChainName(service), " {\n");
  size_t left = balancer.replicas.size();
  for (const Ipv4Address replica : balancer.replicas) {
    absl::StrAppend(&text, "    ", left > 1 ? absl::StrCat("numgen inc mod ", left, " 0 ") : "",
                    "dnat to ", replica.ToString(), "\n");
    --left;
  }
  if (balancer.replicas.empty()) text += balancer.hold ? "    drop\n" : "    goto refuse\n";
  return text + "  }\n";
}

// Projects may use the same `ipv4_address`, so its meaning depends on the caller.
std::string FixedChain(const Balancers& balancers) {
  const auto write = [](std::string* out, Ipv4Address address) { *out += address.ToString(); };
  std::string text = "  chain fixed {\n";
  for (const auto& [service, balancer] : balancers) {
    for (const auto& [address, callers] : balancer.fixed_addresses) {
      absl::StrAppend(&text, "    ip daddr ", address.ToString(), " ip saddr { ",
                      absl::StrJoin(callers, ", ", write), " } ct mark set ct mark | ", kCallMark,
                      " goto ", ChainName(service), "\n");
    }
  }
  return text + "  }\n";
}

bool HasFixedAddresses(const routes::Balancer* balancer) {
  return balancer != nullptr && !balancer->fixed_addresses.empty();
}

std::string MapElement(Ipv4Address service) {
  return absl::StrCat(service.ToString(), " : goto ", ChainName(service));
}

// nftables cannot compare two fields of a packet, so a set lists each address paired with itself.
std::string PairsWithItself(const Ipv4Prefix& subnet) {
  std::vector<std::string> pairs;
  for (uint32_t index = 2; index + 1 < subnet.size(); ++index)
    pairs.push_back(absl::StrCat(subnet.At(index).ToString(), " . ", subnet.At(index).ToString()));
  return absl::StrJoin(pairs, ", ");
}

std::vector<absl::string_view> SortedAddressesIn(absl::string_view text) {
  const auto is_address = [](absl::string_view word) { return std::ranges::count(word, '.') == 3; };
  std::vector<absl::string_view> addresses =
      absl::StrSplit(text, absl::ByAnyChar(" \t\n,"), is_address);
  std::ranges::sort(addresses);
  return addresses;
}

}  // namespace

std::string ServicesScript(const Balancers& balancers, const Ipv4Prefix& network,
                           const Ipv4Prefix& subnet, bool hide_neighbours) {
  std::string chains;
  std::vector<std::string> elements;
  for (const auto& [service, balancer] : balancers) {
    chains += ServiceChain(service, balancer);
    elements.push_back(MapElement(service));
  }
  return absl::StrReplaceAll(
      WithMarks(kServicesText),
      {{"$TABLE", kServicesTable},
       {"$CHAINS", chains},
       {"$FIXED", FixedChain(balancers)},
       {"$SERVICES",
        elements.empty() ? "" : absl::StrCat("elements = { ", absl::StrJoin(elements, ", "), " }")},
       {"$PAIRS", PairsWithItself(subnet)},
       {"$BRIDGE", ports::kBridgeInterface},
       {"$RANGE", routes::kServiceRange.ToString()},
       {"$NETWORK", network.ToString()},
       {"$SUBNET", subnet.ToString()},
       {"$SELF", ports::MachineAddress(subnet).ToString()},
       {"$NEIGHBOURS", hide_neighbours ? absl::StrCat("ip daddr ", subnet.ToString(), " snat to ",
                                                      ports::MachineAddress(subnet).ToString())
                                       : ""}});
}

std::string DivertScript() {
  return absl::StrReplaceAll(WithMarks(kDivertText), {{"$TABLE", kServicesTable},
                                                      {"$GROUP", absl::StrCat(kDivertGroup)},
                                                      {"$HTTP", kHttpVersionBytes},
                                                      {"$SWITCHING", kSwitchingProtocolsBytes},
                                                      {"$CONNECT", kConnectBytes}});
}

std::string ServiceChangesScript(const Balancers& before, const Balancers& after) {
  const std::string table = absl::StrCat("ip ", kServicesTable, " ");
  std::string script;
  bool any_fixed = false;
  after.VisitChangesSince(before, [&](Ipv4Address service, const routes::Balancer* was,
                                      const routes::Balancer* is) {
    any_fixed = any_fixed || HasFixedAddresses(was) || HasFixedAddresses(is);
    if (was != nullptr) absl::StrAppend(&script, "flush chain ", table, ChainName(service), "\n");
    if (is == nullptr) {
      absl::StrAppend(&script, "delete element ", table, "services { ", service.ToString(),
                      " }\ndelete chain ", table, ChainName(service), "\n");
      return;
    }
    absl::StrAppend(&script, "table ", table, "{\n", ServiceChain(service, *is), "}\n");
    if (was == nullptr)
      absl::StrAppend(&script, "add element ", table, "services { ", MapElement(service), " }\n");
  });
  if (!any_fixed) return script;
  // A service's chain can be deleted only while no rule leads to it.
  return absl::StrCat("flush chain ", table, "fixed\n", script, "table ", table, "{\n",
                      FixedChain(after), "}\n");
}

std::string DetourScript(const Ipv4Prefix& subnet, const std::string& gateway) {
  return absl::StrReplaceAll(
      kDetourText,
      {{"$TABLE", kServicesTable}, {"$SUBNET", subnet.ToString()}, {"$GATEWAY", gateway}});
}

bool HasSameAddresses(absl::string_view listing, absl::string_view script) {
  return SortedAddressesIn(listing) == SortedAddressesIn(script);
}

}  // namespace uc::firewall

// Generates the nftables rules that lead each service's address to its replicas, and that note in
// the mark of each connection to a replica who spoke last. docs/design/service-addresses.md has the
// design.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "base/ipv4.h"
#include "base/shared_map.h"
#include "machine/network/routes/service_addresses.h"

namespace uc::firewall {

// The name of the table, in the family "ip". On some hosts, another in the family "bridge" has it
// too.
inline constexpr char kServicesTable[] = "uc-services";

// The bits of a flow's conntrack mark. The rules keep all but the first for TCP flows that have
// kCallMark or kForwardedMark.
//
// One of this machine's containers began the flow to an address in the cluster or to a fixed
// address, or the machine began it to a service's address.
inline constexpr uint32_t kCallMark = 0x02000000;
// The caller has sent data since the replica last did.
inline constexpr uint32_t kUnansweredMark = 0x04000000;
// The caller has begun a request, or the replica has sent data, since the daemon cleared the bit.
inline constexpr uint32_t kRequestMark = 0x08000000;
inline constexpr uint32_t kReplyMark = 0x10000000;
// The daemon sets this bit. The rules then send the first packet of the next HTTP/1.1 response to
// kDivertGroup instead of the caller, and wait for a copy whose packet mark is kForwardedMark. They
// count retransmissions in this bit and the next, and let the third pass in case the daemon is
// gone.
inline constexpr uint32_t kDivertMark = 0x20000000;
inline constexpr uint32_t kDivertedMark = 0x40000000;
// The flow is a tunnel, or an answer on it has not begun like HTTP/1.1. It is never diverted.
inline constexpr uint32_t kOpaqueMark = 0x80000000;

// The group of nfnetlink_log that receives diverted packets.
inline constexpr uint16_t kDivertGroup = 7751;

using Balancers = SharedMap<Ipv4Address, routes::Balancer>;

// Returns input for `nft -f` that replaces the table in one transaction. `network` is the
// cluster's, and `subnet` is this machine's part of it. `hide_neighbours` gives a call between two
// of the machine's containers the machine's address as its source, so that the reply passes
// conntrack without the detour.
std::string ServicesScript(const Balancers& balancers, const Ipv4Prefix& network,
                           const Ipv4Prefix& subnet, bool hide_neighbours);

// Returns the script that adds the rules for kDivertMark to a table that ServicesScript has just
// made. It is a transaction of its own, because a kernel may lack nft_log or nfnetlink_log.
std::string DivertScript();

// Returns input for `nft -f` that rewrites only the services that differ. It is empty if none does.
std::string ServiceChangesScript(const Balancers& before, const Balancers& after);

// Returns the script for a host without br_netfilter, where packets between two of its containers
// would miss conntrack, so that no reply would be translated and no call drained. The script has
// the machine route those packets. `gateway` is the Ethernet address of its bridge.
std::string DetourScript(const Ipv4Prefix& subnet, const std::string& gateway);

// Returns whether nft's `listing` of the table has what `script` put there. The two are compared by
// the addresses in them, because each version of nft words its listing differently.
bool HasSameAddresses(absl::string_view listing, absl::string_view script);

}  // namespace uc::firewall

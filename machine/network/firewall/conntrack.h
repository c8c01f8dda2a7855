// Reads and edits the kernel's connection tracking table, in the calling thread's network
// namespace. A Flow is IPv4.
#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/network/routes/routing_table.h"

namespace uc::firewall {

// One TCP or UDP flow that the kernel tracks.
struct Flow {
  bool udp = false;
  routes::Backend client;
  // The address that the client sent to, and the address that its packets reach after NAT.
  routes::Backend original_destination;
  routes::Backend actual_destination;
  // The flow's conntrack mark. packet_rules.h and service_rules.h name its bits.
  uint32_t mark = 0;
  // Whether the flow is a TCP connection whose first packet has had no answer.
  bool connecting = false;
};

// Returns the UDP flows, and the TCP flows on which at least one side may still send.
absl::StatusOr<std::vector<Flow>> ListFlows();

// Returns the flow as it is now, or nothing if ListFlows would no longer list it.
absl::StatusOr<std::optional<Flow>> RereadFlow(const Flow& flow);

// Sets some bits of the flow's mark, and clears others. A flow that has ended is no error.
absl::Status ChangeMark(const Flow& flow, uint32_t set, uint32_t clear);

// Returns the port that `visitor` has called over IPv6, if its packets now arrive at `local`.
absl::StatusOr<uint16_t> FindCalledPort(bool udp, const sockaddr_in6& local,
                                        const sockaddr_in6& visitor);

// Deletes the flows from the table, so that the next packet of each starts a new flow.
absl::Status DeleteFlows(const std::vector<Flow>& flows);

}  // namespace uc::firewall

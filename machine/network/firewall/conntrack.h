// Reads and edits the kernel's connection tracking table for IPv4, in the calling thread's network
// namespace.
#pragma once

#include <cstdint>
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
  // Whether the rules made from PacketRules have forwarded the flow.
  bool forwarded = false;
  // Whether at least one side of a TCP flow may still send.
  bool open = false;
};

// Returns all TCP and UDP flows.
absl::StatusOr<std::vector<Flow>> ListFlows();

// Deletes the flows from the table, so that the next packet of each starts a new flow.
absl::Status DeleteFlows(const std::vector<Flow>& flows);

}  // namespace uc::firewall

// The kernel's table of IPv4 flows, in the calling thread's namespace.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/network/routes/routing_table.h"

namespace uc {

struct Flow {
  bool udp = false;
  Backend visitor;
  // What the visitor asked for, and where its packets go.
  Backend asked;
  Backend reached;
  // By PacketRules.
  bool forwarded = false;
  // For TCP: one side at least may still send.
  bool open = false;
};

// Those of TCP and UDP.
absl::StatusOr<std::vector<Flow>> ListFlows();

// The next packet of each starts a new flow.
absl::Status ForgetFlows(const std::vector<Flow>& flows);

}  // namespace uc

// Chooses the ports at which a running replica is asked whether it still answers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>

#include "uc/v1/replica.pb.h"

namespace uc {

// Returns whether the port leads to a TCP port of the container.
inline bool IsProbed(const v1::PortSpec& port) {
  return port.protocol() != v1::PortSpec::PROTOCOL_UDP && port.container_port() != 0;
}

// Returns the first few container ports that the replica publishes over TCP, and that its status
// does not call idle. They stand for all, because a service may publish a range of thousands.
inline std::set<uint16_t> ProbedPorts(const v1::Replica& replica, const v1::ReplicaStatus& status) {
  constexpr size_t kMaxProbedPorts = 4;
  std::set<uint16_t> ports;
  for (const v1::PortSpec& port : replica.ports()) {
    if (ports.size() == kMaxProbedPorts) break;
    if (IsProbed(port) && !std::ranges::binary_search(status.idle_ports(), port.container_port()))
      ports.insert(port.container_port());
  }
  return ports;
}

}  // namespace uc

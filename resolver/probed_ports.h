// Chooses the ports at which a running replica is asked whether it still answers.
#pragma once

#include <cstdint>
#include <set>

#include "uc/v1/replica.pb.h"

namespace uc {

// Returns the first few container ports that the replica publishes over TCP. They stand for all,
// because a service may publish a range of thousands.
inline std::set<uint16_t> ProbedPorts(const v1::Replica& replica) {
  constexpr size_t kMaxProbedPorts = 4;
  std::set<uint16_t> ports;
  for (const v1::PortSpec& port : replica.ports()) {
    if (ports.size() == kMaxProbedPorts) break;
    if (port.protocol() != v1::PortSpec::PROTOCOL_UDP && port.container_port() != 0)
      ports.insert(port.container_port());
  }
  return ports;
}

}  // namespace uc

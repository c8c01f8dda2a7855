// Asks the network whether hosts are there and whether their TCP ports listen.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "absl/time/time.h"
#include "base/ipv4.h"

namespace uc::process {

struct ProbeTarget {
  Ipv4Address address;
  std::set<uint16_t> ports;
};

// A port that is in neither set was silent, as it is when its program is too busy to accept.
struct ProbeResult {
  // Whether the host answered at all. A refused connection is an answer.
  bool reachable = false;
  std::set<uint16_t> open;
  std::set<uint16_t> refused;
};

// Probes the targets in parallel, and returns their results in the same order. No handshake is
// completed, so the program behind a port sees nothing: MySQL, for one, bans a host that connects
// and hangs up.
std::vector<ProbeResult> ProbePorts(const std::vector<ProbeTarget>& targets,
                                    absl::Duration timeout);

}  // namespace uc::process

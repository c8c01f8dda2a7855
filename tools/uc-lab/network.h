// Builds the lab's network: a bridge on the registry's host, and a veth pair from it to each other
// host.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Connects a host that has just booted. The registry must be connected first, because it holds the
// bridge.
absl::Status Connect(const Lab& lab, const Host& host);

// Drops all traffic between `machines` and the other machines, until Heal is called. Partitions add
// up, and they survive a machine's reboot.
absl::Status Partition(const Lab& lab, const std::vector<Host>& machines);

absl::Status Heal(const Lab& lab);

}  // namespace uc::lab

// The lab's network: a bridge on the registry's host, and a cable from it to each other host.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Plugs in a host that has just booted. The registry goes first.
absl::Status Connect(const Lab& lab, const Host& host);

// Drops all traffic between these machines and the other machines, until Heal. Cuts add up, and
// they hold across a machine's reboot.
absl::Status Partition(const Lab& lab, const std::vector<Host>& machines);

absl::Status Heal(const Lab& lab);

}  // namespace uc::lab

// The words for a machine's state, which text and JSON share.
#pragma once

#include <string>

#include "uc/v1/cluster.pb.h"

namespace uc::cli {

// Returns "active", "cordoned", "draining" or "drained".
std::string Availability(const v1::Machine& machine);

// Returns "up" or "down" for an active machine, and otherwise "joining", "leaving" or "evicted".
std::string MachineState(const v1::ListMachinesResponse::Entry& entry);

}  // namespace uc::cli

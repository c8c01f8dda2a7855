// What the user can do when data keeps a replica off every machine that could take it.
#pragma once

#include <cstdint>
#include <string>

#include "machine/deploy/plan/fleet.h"

namespace uc {

// Returns lines that each begin with a line break, or nothing if no data is in the way. `allowed`
// are as Fleet::Allowed gives them.
std::string AdviseOnData(const v1::ServiceSpec& spec, uint32_t slot, const Fleet& fleet,
                         const Machines& allowed);

// The same for data on a machine that is unavailable or has been removed.
std::string AdviseOnLostMachine(const v1::ServiceSpec& spec, const std::string& machine_id,
                                const std::string& machine_name, const Fleet& fleet);

}  // namespace uc

// Advice for error messages: what the user can do when data keeps a replica off every machine that
// could otherwise take it.
#pragma once

#include <cstdint>
#include <string>

#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Returns lines of advice, each of which begins with a line break. Empty if no data is in the way.
// `allowed` is the result of Scheduler::AllowedMachines.
std::string AdviseOnData(const v1::ServiceSpec& spec, uint32_t slot, const Scheduler& scheduler,
                         const Machines& allowed);

// Returns such lines for data on a machine that is unavailable or has been removed.
std::string AdviseOnLostMachine(const v1::ServiceSpec& spec, const std::string& machine_id,
                                const std::string& machine_name, const Scheduler& scheduler);

}  // namespace uc::plan

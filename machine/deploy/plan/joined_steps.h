// Orders the steps of replicas that share a namespace.
#pragma once

#include <vector>

#include "machine/deploy/plan/scheduler.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// Adds edges between the steps of each joiner and those of its owner, and sorts the steps again.
// Neither service can wait for the whole of the other, because the owner may publish a port that
// only the joiner opens. So they go replica by replica:
//
// - The joiner starts together with its owner, and its machine holds it until the owner runs. If it
//   waits for the owner's health, it starts once the owner is ready.
// - The owner is routed once both are ready.
// - The old pair loses its traffic together, and the old joiner stops before the old owner.
//
// An edge that would close a cycle is left out. The machine still keeps a joiner from running
// without its owner.
void OrderJoinedSteps(const Scheduler& scheduler, std::vector<v1::Step>& steps);

}  // namespace uc::plan

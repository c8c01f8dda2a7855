// Decides which of a service's replacements happen together, and which one after another.
#pragma once

#include <vector>

#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// The replacements of a batch happen at the same time. The batches of a lane happen one after
// another, and different lanes run in parallel.
using Batch = std::vector<const ReplicaOp*>;
using Lane = std::vector<Batch>;

// Divides the service's replacements into lanes. By default each machine has its own lane.
// Replacements that stop first, or that `config` paces, share one lane.
std::vector<Lane> MakeLanes(const ServicePlan& service, const v1::RolloutConfig& config);

}  // namespace uc::plan

// Makes the records of the replicas that a plan creates or reroutes.
#pragma once

#include <string>

#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Returns the replica that `op` creates, without routes. `label` takes the place of the slot in the
// replica's name.
v1::Replica NewReplica(const ServicePlan& service, const ReplicaOp& op, const Scheduler& scheduler,
                       std::string label = "");

// Sets the fields that can change while the replica's container runs.
void SetRoutes(const DesiredService& service, v1::Replica& replica);

}  // namespace uc::plan

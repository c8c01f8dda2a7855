// Decides which of a service's replicas stay, and on which machines new replicas start.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Returns the operations that bring the service to its desired state, and records them in the
// scheduler. The rules are:
//
// - A replica that matches the spec stays, even if its machine is unavailable or the spread is
//   uneven.
// - An outdated replica is replaced on its own machine if possible, and must be if it has data
//   there.
// - A joiner's replica is replaced when its owner is, and goes where the owner does.
// - A new replica goes where Placement::BestMachine says.
// - A cordoned machine keeps its replicas until they are replaced, and then keeps only those that
//   no other machine can take.
// - After the first stage, existing containers are reused before new ones are created.
//
// For a job, and for a service that is being removed, the result only removes existing replicas.
absl::StatusOr<ServicePlan> PlaceService(const DesiredService& service, Scheduler& scheduler);

// Returns `services` in the order in which to place them. Services that are scaled down go first,
// to free their reservations. Services that only read host paths go last, so that they can follow
// the services that write those paths. `services` must list dependencies first, and a joiner stays
// after its owners.
std::vector<std::string> InPlacementOrder(std::vector<std::string> services,
                                          const Scheduler& scheduler);

// The routed replicas that a relocation moves, each with the machine for its replacement. Null lets
// the planner choose the machine.
using RelocationTargets = std::map<const ObservedReplica*, const ObservedMachine*>;

// Plans a relocation: replaces the replicas in `targets`, and leaves all other replicas alone.
//
// A global service is different. A drain or a rebalancing removes its replicas, and a repair
// replaces them on their own machines. A repair with no targets adds a replica on each machine that
// lacks one and can take one.
absl::StatusOr<ServicePlan> PlaceRelocations(const DesiredService& service,
                                             const RelocationTargets& targets,
                                             const std::string& reason, Scheduler& scheduler);

// Returns the machine on which one more container of the service would start, such as a job's.
absl::StatusOr<const ObservedMachine*> ChooseMachine(const DesiredService& service,
                                                     Scheduler& scheduler);

}  // namespace uc::plan

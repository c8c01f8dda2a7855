// Decides which replicas stay, and where new ones go.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/fleet.h"

namespace uc {

// A replica that is as the spec wants stays where it is, even if its machine is away or the spread
// is uneven. One that is not is replaced on its own machine if it can be, and must be if it has
// data there. A new one goes where the service has fewest, and then where there are fewest of all.
// A cordoned machine keeps what it has until that is replaced, and then only what no other can
// take. After the first leg, containers that are there already are used before any new one.
//
// For a job, and a service that is to go, it only clears away what there is.
absl::StatusOr<ServiceMoves> Place(const ServiceAim& service, Fleet& fleet);

// The order in which to place services. Those that are scaled down go first, to free what they
// reserve. Those that only read host paths go last, to follow the services that write them.
std::vector<std::string> InPlacementOrder(std::vector<std::string> services, const Fleet& fleet);

// Routed replicas, each with the machine for its replacement, or null for the best.
using Transfers = std::map<const ObservedReplica*, const ObservedMachine*>;

// For a relocation: replaces these, and leaves every other replica as it is. A global service loses
// them instead, or in a repair has them replaced where they are; with none, a repair gives it a
// replica on each machine that lacks one and can take it.
absl::StatusOr<ServiceMoves> PlaceTransfers(const ServiceAim& service, const Transfers& transfers,
                                            const std::string& reason, Fleet& fleet);

// Where one more container of the service would go.
absl::StatusOr<const ObservedMachine*> ChooseMachine(const ServiceAim& service, Fleet& fleet);

}  // namespace uc

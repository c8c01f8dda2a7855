// Keeps a stop-first service with one replica from ever running twice.
#pragma once

#include "absl/status/status.h"
#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Returns whether, in this stage, each container of the service must be known to have stopped
// before the next one starts.
bool MustRunAlone(const DesiredState& desired, const DesiredService& service);

// Refuses to start a service that must run alone while one of its containers may be running on an
// unavailable machine. The user lifts the refusal by removing that machine.
absl::Status CheckNoSecondInstance(const DesiredState& desired, const ServicePlan& service,
                                   const ClusterState& observed);

}  // namespace uc::plan

// The terms on which a rollout starts a replica. An update protects what is running, and so is
// strict. A new service has nothing to protect, and so gets the patience of Docker Compose.
#pragma once

#include "machine/deploy/plan/desired_state.h"

namespace uc::plan {

// Sets whether the replica is patient, whether it may complete, and which ports must listen.
// Its ports and `keep_trying` must be set already.
void SetStartTerms(const DesiredService& service, const DesiredState& desired,
                   const ClusterState& observed, v1::Replica& replica);

// Lists in a new service's start or job the volumes that it does not make.
void ListExistingVolumes(const DesiredService& service, const ClusterState& observed,
                         v1::Step& step);

// Returns whether `service` may start as soon as the containers of `earlier`, which it comes after,
// have been started. Otherwise it waits until they serve.
bool NeedsOnlyStartOf(const ServicePlan& service, const ServicePlan& earlier,
                      const DesiredState& desired);

}  // namespace uc::plan

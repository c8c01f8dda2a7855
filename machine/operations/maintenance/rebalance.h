#pragma once

#include <string>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/upkeep.pb.h"

namespace uc {

// Spreads each service evenly, and then evens out the machines' numbers of replicas. It moves only
// what can move with no downtime and no data, between machines that are up and not cordoned, and
// nothing of a project with an open or paused rollout. Of `observed` it uses only the machines.
v1::RebalanceResponse ProposeRebalance(const ClusterView& view, const ClusterState& observed,
                                       const std::string& project);

}  // namespace uc

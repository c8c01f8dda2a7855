// Proposes relocations that even out the replicas across the machines.
#pragma once

#include <string>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::maintenance {

// Spreads each service evenly, and then evens out the machines' numbers of replicas. It moves only
// replicas that need no downtime and have no data, between machines that are up and not cordoned,
// and none of a project with an open or paused rollout. An empty project means all projects. Only
// the machines of `observed` are used.
v1::RebalanceResponse ProposeRebalance(const store::ClusterView& view,
                                       const plan::ClusterState& observed,
                                       const std::string& project);

}  // namespace uc::maintenance

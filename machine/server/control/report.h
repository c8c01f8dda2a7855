// Builds the response of Monitoring.GetReport, as a pure function.
#pragma once

#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/monitor.pb.h"

namespace uc::control {

// Returns the parts of the report that come from the store and the snapshot, such as the machines,
// services, replicas and rollouts. `pings` must have a reply for each machine.
v1::ClusterReport MakeReport(const store::ClusterView& view,
                             const std::vector<v1::MachineReply>& pings,
                             const rollout::ClusterSnapshot& snapshot);

// Returns a snapshot of the statuses that the live machines last wrote to the store. It is for
// callers that must not query the machines.
rollout::ClusterSnapshot SnapshotFromStore(const store::ClusterView& view);

}  // namespace uc::control

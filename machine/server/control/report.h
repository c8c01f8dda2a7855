// What Monitoring.GetReport answers, as a pure function.
#pragma once

#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/monitor.pb.h"

namespace uc {

// The machines, services, replicas and rollouts. `pings` has a reply for each machine.
v1::ClusterReport MakeReport(const ClusterView& view, const std::vector<v1::MachineReply>& pings,
                             const Census& census);

// What the live machines have last told the store, for when they are not to be asked.
Census CensusFromStore(const ClusterView& view);

}  // namespace uc

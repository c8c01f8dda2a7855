// Builds the responses of the calls that only read, as pure functions.
#pragma once

#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::control {

// Lists the machines. `pings` must have a reply for each machine.
v1::ListMachinesResponse ListMachines(const store::ClusterView& view,
                                      const std::vector<v1::MachineReply>& pings);
// Lists the machines' records alone.
v1::ListMachinesResponse ListStoredMachines(const store::ClusterView& view);

// ListServices and ListReplicas list every project if `project` is empty.
v1::ListServicesResponse ListServices(const store::ClusterView& view,
                                      const rollout::ClusterSnapshot& snapshot,
                                      const std::string& project);
v1::ListReplicasResponse ListReplicas(const store::ClusterView& view,
                                      const rollout::ClusterSnapshot& snapshot,
                                      const std::string& project);

absl::StatusOr<v1::ServiceDetails> InspectService(const store::ClusterView& view,
                                                  const rollout::ClusterSnapshot& snapshot,
                                                  const v1::ServiceName& request);

v1::ResolveContext MakeResolveContext(const store::ClusterView& view, const std::string& project);

}  // namespace uc::control

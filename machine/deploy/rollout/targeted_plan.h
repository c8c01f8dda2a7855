// Plans from the store, and asks only the machines that a plan touches.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/observe.h"

namespace uc::rollout {

// Runs a function on the current view.
using ViewReader = std::function<void(const std::function<void(const store::ClusterView&)>&)>;
// Does what AskMachines does.
using MachineAsker =
    std::function<void(const v1::Query&, const std::set<std::string>&, ClusterSnapshot&)>;

// Asks the machines that have the deployment's replicas and data, and plans. While the plan has a
// step on a machine that has not been asked, it asks that machine and plans again. It asks every
// machine before it returns an error, and if data may be where the store does not know of it. Sets
// `observed` to the planner's last input.
absl::StatusOr<v1::Plan> MakeTargetedPlan(const ViewReader& read, const MachineAsker& ask,
                                          const v1::Deployment& deployment,
                                          plan::ClusterState& observed);
absl::StatusOr<v1::Plan> MakeTargetedPlan(const store::Mirror& mirror, peers::Peers& peers,
                                          const v1::Deployment& deployment,
                                          plan::ClusterState& observed);

// An undo brings back replicas where they were. So this asks only the project's machines, unless
// one of them cannot take part.
ClusterSnapshot TakeSnapshotForUndo(const store::Mirror& mirror, peers::Peers& peers,
                                    const std::string& project);

}  // namespace uc::rollout

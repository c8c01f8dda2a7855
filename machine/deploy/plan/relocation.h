// Plans relocations, which move replicas without changing their services' specs. Repair, drain and
// rebalancing all use them.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// The data that keeps a replica on its machine, because no other machine would have it.
struct DataAffinity {
  bool empty() const { return named_volumes.empty() && !anonymous_volume && paths.empty(); }
  // Returns a phrase such as "the volume shop_data".
  std::string Describe() const;

  std::set<std::string> named_volumes;
  bool anonymous_volume = false;
  // The host paths that the replica mounts, including read-only ones.
  std::set<std::string> paths;
};

// Returns the affinity of a replica. `writable_volumes` comes from the replica's status. A replica
// of a `global` service never moves to another machine, so its read-only paths do not count.
DataAffinity AffinityOf(const v1::ContainerSpec& container,
                        const std::set<std::string>& writable_volumes, bool global = false);

// Returns whether a replica with no data affinity is down while it is replaced.
bool StopsFirst(const v1::ServiceSpec& spec);

// Returns whether two containers of the service must never run at once. That matters to a repair,
// because a replica that seems lost may still be running.
bool IsStopFirstSingleton(const v1::ServiceSpec& spec);

// Does what MakePlan does, for a deployment with a relocation. The plan runs no job and no hook. It
// skips a replica that is no longer routed, and in a repair a replica that turns out not to be
// lost. FailedPrecondition if a replica has a data affinity, or its service is in a paused rollout.
absl::StatusOr<v1::Plan> PlanRelocation(const v1::Deployment& deployment,
                                        const ClusterState& observed);

}  // namespace uc::plan

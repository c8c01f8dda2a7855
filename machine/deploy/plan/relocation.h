// Moving replicas without changing their services: what repair, drain and rebalancing share.
#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// What a replica has on its machine and would not have on another.
struct Ties {
  bool empty() const { return named.empty() && !anonymous && paths.empty(); }
  // Such as "the volume shop_data".
  std::string Describe() const;

  std::set<std::string> named;
  bool anonymous = false;
  // Those of the machine's that it mounts, for reading too.
  std::set<std::string> paths;
};

// `writable_volumes` are as in its status. A replica of a `global` service never goes to another
// machine, so a path that it only reads does not tie it.
Ties TiesOf(const v1::ContainerSpec& container, const std::set<std::string>& writable_volumes,
            bool global = false);

// Whether a replica with no ties is down while it is replaced.
bool StopsFirst(const v1::ServiceSpec& spec);

// Whether there must never be two of it: one that seems lost may still be running.
bool IsStopFirstSingleton(const v1::ServiceSpec& spec);

// As MakePlan, for a deployment with a relocation. It runs no job and no hook. A replica that is no
// longer routed is passed over, and so, in a repair, is one that is there after all. One with ties,
// or of a service in a paused rollout, is FailedPrecondition.
absl::StatusOr<v1::Plan> PlanRelocation(const v1::Deployment& deployment,
                                        const ClusterState& observed);

}  // namespace uc

#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>

#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::testing {

// A cluster on which steps do what plan.proto says, at once. Machines are m1, m2..., with the ids
// id-m1, id-m2...
struct Model {
  explicit Model(int machine_count);

  ClusterState Observe() const;

  // Applies the steps in a random order that their graph allows, and calls `after_step` for each.
  // If that returns false before the commit, the rollout pauses.
  void Apply(const v1::Deployment& deployment, const v1::Plan& plan, std::mt19937& random,
             const std::function<bool(const v1::Step&)>& after_step);

  // How many of the service's replicas are routed.
  int Serving(const std::string& service) const;

  // All but the replicas, and the claims of this project.
  ClusterState base;
  // By name.
  std::map<std::string, ObservedReplica> replicas;
};

}  // namespace uc::testing

#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>

#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::testing {

// A model of a cluster for the planner's tests, in which each step at once does what plan.proto
// says. The machines are named m1, m2 and so on, and have the ids id-m1, id-m2 and so on.
struct Model {
  explicit Model(int machine_count);

  plan::ClusterState Observe() const;

  // Applies the steps in a random order that their graph allows, and calls `after_step` after each.
  // If `after_step` returns false before the commit, the rollout pauses.
  void Apply(const v1::Deployment& deployment, const v1::Plan& plan, std::mt19937& random,
             const std::function<bool(const v1::Step&)>& after_step);

  // Returns how many of the service's replicas are routed.
  int Serving(const std::string& service) const;

  // The cluster's state, except for the replicas and this project's claims, which Observe adds.
  plan::ClusterState base;
  // The replicas by name.
  std::map<std::string, plan::ObservedReplica> replicas;
};

}  // namespace uc::testing

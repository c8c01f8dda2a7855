// Takes the snapshot that the planner works from.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/deploy/plan/cluster_state.h"

namespace uc {

// What the machines say of their replicas at this moment.
struct Census {
  enum Purpose { kForListing, kForPlanning };

  void Add(const v1::MachineReply& reply);

  // Unknown if its machine did not answer; missing if that has never heard of it.
  v1::ReplicaStatus StatusOf(const v1::Replica& replica) const;

  // As its machine says, or else as the store does.
  bool IsSuspended(const ClusterView& view, const v1::Replica& replica) const;

  // By machine id, for every active machine.
  std::map<std::string, v1::MachineReply> replies;
  // By replica name.
  std::map<std::string, v1::ReplicaStatus> statuses;
  // The paths that the machines were asked to look at.
  std::set<std::string> paths;
};

// An empty project means all. For planning, the machines look at the paths that the project's kept
// specs and `desired` mount.
Census TakeCensus(const Mirror& mirror, Peers& peers, const std::string& project,
                  Census::Purpose purpose = Census::kForListing,
                  const v1::Deployment& desired = v1::Deployment::default_instance());

// Whether the rollout that made it was committed.
bool IsCommitted(const ClusterView& view, const v1::Replica& replica);

ClusterState Observe(const ClusterView& view, const Census& census, const std::string& project);

// Those of committed services, of open rollouts, and of every replica that may be running or that
// an undo may start again.
std::vector<Claim> ListClaims(const ClusterView& view);

// A revision's specs, by service.
std::map<std::string, const v1::ServiceSpec*> SpecsOf(const ClusterView& view,
                                                      const std::string& project,
                                                      const v1::ProjectRecord& revision);

}  // namespace uc

// Builds the planner's input, a ClusterState, from the store and from what the machines report.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/deploy/plan/cluster_state.h"

namespace uc::rollout {

// What the machines reported about their replicas, volumes and paths at one moment. It is fresher
// than the statuses in the store, and shows which machines do not answer.
struct ClusterSnapshot {
  enum Purpose { kForListing, kForPlanning };

  void Add(const v1::MachineReply& reply);

  // Returns the replica's status. The state is unknown if its machine did not answer, and missing
  // if the machine does not know the replica.
  v1::ReplicaStatus StatusOf(const v1::Replica& replica) const;

  // Returns whether the replica is suspended, as its machine reports or else as the store says.
  bool IsSuspended(const store::ClusterView& view, const v1::Replica& replica) const;

  // Lets the store speak for each active machine that has not been asked. It says nothing of a
  // machine's capacity, of its paths, or of containers and volumes that uc has not made.
  void AssumeTheRest(const store::ClusterView& view, const std::string& project);

  // The reply of each machine that has been asked, by machine id.
  std::map<std::string, v1::MachineReply> replies;
  // The ids of the machines that the store speaks for.
  std::set<std::string> assumed;
  // The reported statuses, by replica name.
  std::map<std::string, v1::ReplicaStatus> statuses;
  // The host paths that the machines were asked to inspect.
  std::set<std::string> paths;
};

// Returns the query for a snapshot. For planning, the machines also report their capacity, and
// inspect the host paths that `desired` and the project's kept specs mount.
v1::Query SnapshotQuery(const store::ClusterView& view, const std::string& project,
                        ClusterSnapshot::Purpose purpose,
                        const v1::Deployment& desired = v1::Deployment::default_instance());

// Adds the replies of those of the machines that are active, and not in the snapshot yet. Blocks
// until each has answered or timed out.
void AskMachines(const store::Mirror& mirror, peers::Peers& peers, const v1::Query& query,
                 const std::set<std::string>& machine_ids, ClusterSnapshot& snapshot);

std::set<std::string> AllMachineIds(const store::ClusterView& view);
// Returns the ids of the machines that have a replica or a one-off container of the project.
std::set<std::string> MachinesOfProject(const store::ClusterView& view, const std::string& project);

// Asks every machine or, for a listing of one project, those that have its containers. An empty
// `project` means all projects.
ClusterSnapshot TakeSnapshot(const store::Mirror& mirror, peers::Peers& peers,
                             const std::string& project,
                             ClusterSnapshot::Purpose purpose = ClusterSnapshot::kForListing);

// Returns the spec that the replica was made from, or its service's spec at another `revision`.
const v1::ServiceSpec& SpecOf(const store::ClusterView& view, const v1::Replica& replica,
                              std::optional<uint64_t> revision = {});

// Returns whether the rollout that created the replica was committed.
bool IsCommitted(const store::ClusterView& view, const v1::Replica& replica);

// Combines the store's view and the machines' reports into the planner's input for one project.
plan::ClusterState Observe(const store::ClusterView& view, const ClusterSnapshot& snapshot,
                           const std::string& project);

// Returns the claims of all projects: those of committed services, of open rollouts, and of every
// replica that may be running or that an undo may start again.
std::vector<plan::Claim> ListClaims(const store::ClusterView& view);

}  // namespace uc::rollout

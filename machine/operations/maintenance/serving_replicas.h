// Lists the serving replicas in the store, with the facts that decide whether each can move.
#pragma once

#include <string>
#include <vector>

#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/relocation.h"

namespace uc::maintenance {

// A routed replica, with its service's spec and the data that keeps it on its machine. It points
// into the view.
struct ServingReplica {
  bool global() const { return spec->mode() == v1::ServiceSpec::MODE_GLOBAL; }

  const v1::Replica* replica;
  // The service's committed spec, or the replica's own if the service has none.
  const v1::ServiceSpec* spec;
  // Replicas that are joined move only together, so these two hold for all of them if for one.
  plan::DataAffinity affinities;
  // See plan::IsStopFirstSingleton.
  bool singleton = false;
};

// Returns the project's routed replicas. An empty project means all projects.
std::vector<ServingReplica> ListServingReplicas(const store::ClusterView& view,
                                                const std::string& project = "");

// Gives each replica on the machine the affinities of those whose ports on the host it may use, or
// that may use its own. A drain then leaves them together.
void ShareAffinitiesOverHostPorts(const store::ClusterView& view, const std::string& machine_id,
                                  std::vector<ServingReplica>& replicas);

// Returns whether the replica serves, has no affinity to its machine, and would be replaced
// elsewhere if it went.
bool IsReplaceable(const store::ClusterView& view, const v1::Replica& replica);

// Adds the replica to a relocation of its project. An empty `target_id` means any machine.
void AddToRelocation(const v1::Replica& replica, v1::Relocation::Purpose purpose,
                     const std::string& target_id, v1::Deployment& deployment);

}  // namespace uc::maintenance

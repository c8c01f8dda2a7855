#include "machine/deploy/plan/cluster_state.h"

namespace uc::plan {

const v1::ServiceSpec* CommittedSpec(const ClusterState& state, const std::string& service) {
  const auto found = state.committed.find(service);
  return found == state.committed.end() ? nullptr : &found->second;
}

const std::vector<ObservedReplica>& ReplicasOf(const ClusterState& state,
                                               const std::string& service) {
  static const auto& none = *new std::vector<ObservedReplica>;
  const auto found = state.replicas.find(service);
  return found == state.replicas.end() ? none : found->second;
}

bool IsRetired(const v1::Replica& replica) {
  return replica.phase() == v1::Replica::PHASE_RETIRED ||
         replica.phase() == v1::Replica::PHASE_LEAVING;
}

}  // namespace uc::plan

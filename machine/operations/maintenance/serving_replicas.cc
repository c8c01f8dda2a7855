#include "machine/operations/maintenance/serving_replicas.h"

#include "absl/algorithm/container.h"
#include "machine/deploy/rollout/observe.h"

namespace uc::maintenance {
namespace {

ServingReplica Describe(const store::ClusterView& view, const v1::Replica& replica) {
  const auto& services = view.projects.Get(replica.project()).services();
  const auto committed = services.find(replica.service());
  const auto& volumes = view.statuses.Get(store::keys::StatusId(replica)).writable_volumes();
  ServingReplica serving = {
      &replica,
      &rollout::SpecOf(view, replica,
                       committed == services.end() ? replica.revision() : committed->second)};
  serving.affinities = plan::AffinityOf(rollout::SpecOf(view, replica).container(),
                                        {volumes.begin(), volumes.end()}, serving.global());
  return serving;
}

}  // namespace

std::vector<ServingReplica> ListServingReplicas(const store::ClusterView& view,
                                                const std::string& project) {
  std::vector<ServingReplica> serving_replicas;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.phase() == v1::Replica::PHASE_ROUTED)
      serving_replicas.push_back(Describe(view, row.value));
  }
  return serving_replicas;
}

bool IsReplaceable(const store::ClusterView& view, const v1::Replica& replica) {
  if (replica.phase() != v1::Replica::PHASE_ROUTED) return false;
  const ServingReplica serving = Describe(view, replica);
  return serving.affinities.empty() && !serving.global();
}

void AddToRelocation(const v1::Replica& replica, v1::Relocation::Purpose purpose,
                     const std::string& target_id, v1::Deployment& deployment) {
  deployment.set_project(replica.project());
  if (!absl::c_linear_search(deployment.restore(), replica.service()))
    deployment.add_restore(replica.service());
  deployment.mutable_relocation()->set_purpose(purpose);
  (*deployment.mutable_relocation()->mutable_replicas())[replica.name()] = target_id;
}

}  // namespace uc::maintenance

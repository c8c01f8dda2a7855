#include "machine/operations/maintenance/residents.h"

#include "absl/algorithm/container.h"

namespace uc {
namespace {

Resident Describe(const ClusterView& view, const v1::Replica& replica) {
  const auto spec_at = [&](uint64_t revision) {
    return &view.specs.Get(keys::SpecId(replica.project(), revision, replica.service()));
  };
  const auto& services = view.projects.Get(replica.project()).services();
  const auto committed = services.find(replica.service());
  const auto& volumes = view.statuses.Get(keys::StatusId(replica)).writable_volumes();
  Resident resident = {
      &replica, spec_at(committed == services.end() ? replica.revision() : committed->second)};
  resident.ties = TiesOf(spec_at(replica.revision())->container(), {volumes.begin(), volumes.end()},
                         resident.global());
  return resident;
}

}  // namespace

std::vector<Resident> ListResidents(const ClusterView& view, const std::string& project) {
  std::vector<Resident> residents;
  for (const auto& [name, row] : view.ReplicasOf(project)) {
    if (row.value.phase() == v1::Replica::PHASE_ROUTED)
      residents.push_back(Describe(view, row.value));
  }
  return residents;
}

bool IsReplaceable(const ClusterView& view, const v1::Replica& replica) {
  if (replica.phase() != v1::Replica::PHASE_ROUTED) return false;
  const Resident resident = Describe(view, replica);
  return resident.ties.empty() && !resident.global();
}

void AddToRelocation(const v1::Replica& replica, v1::Relocation::Purpose purpose,
                     const std::string& target_id, v1::Deployment& deployment) {
  deployment.set_project(replica.project());
  if (!absl::c_linear_search(deployment.restore(), replica.service()))
    deployment.add_restore(replica.service());
  deployment.mutable_relocation()->set_purpose(purpose);
  (*deployment.mutable_relocation()->mutable_replicas())[replica.name()] = target_id;
}

}  // namespace uc

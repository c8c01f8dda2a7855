#include "machine/control/report.h"

#include "machine/control/listings.h"
#include "machine/revisions/kept.h"
#include "machine/rollout/steering.h"
#include "machine/store/capacity.h"
#include "machine/store/damage.h"

namespace uc {

v1::ClusterReport MakeReport(const ClusterView& view, const std::vector<v1::MachineReply>& pings,
                             const Census& census) {
  v1::ClusterReport report;
  *report.mutable_machines() = ListMachines(view, pings);
  *report.mutable_services() = ListServices(view, census, "").services();
  const v1::ListReplicasResponse replicas = ListReplicas(view, census, "");
  for (const auto& entry : replicas.replicas()) {
    if (entry.replica().role() == v1::Replica::ROLE_SERVER &&
        entry.replica().phase() == v1::Replica::PHASE_ROUTED &&
        (entry.status().state() != v1::ReplicaStatus::STATE_RUNNING ||
         entry.status().restarts() > 0)) {
      *report.add_replicas() = entry;
    }
  }
  for (const auto& [id, row] : view.rollouts.rows) {
    const v1::RolloutRecord& rollout = row.value;
    bool open = !rollout.finished();
    if (rollout.outcome().result() == v1::Outcome::RESULT_PAUSED) {
      open = view.LastRollout(rollout.project()) == &rollout ||
             UnsettledRollouts(view, rollout.project()).contains(&rollout);
    }
    if (open) *report.add_rollouts() = DescribeRollout(view, rollout);
  }
  report.set_store_bytes(view.stored_bytes);
  report.set_store_limit_bytes(kStoreLimitBytes);
  for (const v1::UnreadableValue& value : ListUnreadable(view)) *report.add_unreadable() = value;
  report.set_drill(view.settings.Get("").policy().drill());
  return report;
}

Census CensusFromStore(const ClusterView& view) {
  Census census;
  for (const auto& [id, row] : view.statuses.rows) {
    if (view.IsLive(id.substr(0, id.find('/')))) census.statuses[row.value.name()] = row.value;
  }
  return census;
}

}  // namespace uc

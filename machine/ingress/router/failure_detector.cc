#include "machine/ingress/router/failure_detector.h"

#include <algorithm>
#include <utility>

namespace uc::router {
namespace {

constexpr absl::Duration kProbeTimeout = absl::Seconds(1);
constexpr int kMissesToBeDead = 2;
// Without the store, every machine connects to every other. A short loss must not trigger that in a
// large cluster, where the load would slow the store's return.
constexpr absl::Duration kProbeDelayPerMachine = absl::Milliseconds(25);

}  // namespace

FailureDetector::Round FailureDetector::NextRound(const store::ClusterView& view, absl::Time now) {
  if (view.connected) {
    store_lost_at_ = absl::InfiniteFuture();
  } else {
    store_lost_at_ = std::min(store_lost_at_, now);
    const absl::Time due = store_lost_at_ + kProbeDelayPerMachine * view.machines.rows.size();
    if (now < due) return {.delay = due - now};
  }
  std::vector<peers::Recipient> machines = peers::AllRecipients(view, kProbeTimeout);
  std::erase_if(machines, [&](const peers::Recipient& one) {
    return one.machine_id == machine_id_ || IsKnownLive(view, one.machine_id);
  });
  return {.machines = std::move(machines)};
}

ObservedStatuses FailureDetector::RecordReplies(const std::vector<v1::MachineReply>& replies) {
  ObservedStatuses observed;
  std::map<std::string, int> misses;
  for (const v1::MachineReply& reply : replies) {
    const std::string& id = reply.machine_id();
    if (reply.has_payload()) {
      observed.statuses[id] = StatusesByName(reply.payload().inspect_replicas().replicas());
    } else if ((misses[id] = misses_[id] + 1) >= kMissesToBeDead) {
      observed.dead.insert(id);
    }
  }
  misses_ = std::move(misses);
  return observed;
}

}  // namespace uc::router

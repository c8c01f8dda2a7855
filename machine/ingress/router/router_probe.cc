// The part of Router that probes the machines about which the store cannot be believed.

#include <utility>

#include "absl/time/clock.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/ingress/router/router.h"

namespace uc::router {

absl::Duration Router::ProbeMachines() {
  const FailureDetector::Round round = mirror_.Read([&](const store::ClusterView& view) {
    return failure_detector_.NextRound(view, absl::Now());
  });
  if (round.delay > absl::ZeroDuration()) return round.delay;

  v1::Query query;
  query.mutable_inspect_replicas();
  std::vector<process::ProbeResult> results;
  TaskGroup probing;
  if (!round.probes.empty()) {
    probing.Run([&](const Cancellation&) {
      results = process::ProbePorts(round.probes, FailureDetector::kTimeout);
    });
  }
  const std::vector<v1::MachineReply> replies = peers::Broadcast(peers_, round.machines, query);
  probing.Wait();
  ObservedStatuses observed = failure_detector_.RecordReplies(replies, results);
  {
    const absl::MutexLock lock(&mutex_);
    observed_ = std::move(observed);
  }
  refresher_->Wake();
  return round.machines.empty() ? absl::InfiniteDuration() : failure_detector_.Pause();
}

}  // namespace uc::router

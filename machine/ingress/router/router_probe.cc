// The part of Router that probes the machines about which the store cannot be believed.

#include <utility>

#include "absl/time/clock.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/ingress/router/router.h"

namespace uc::router {
namespace {

constexpr absl::Duration kProbeInterval = absl::Seconds(1);

}  // namespace

absl::Duration Router::ProbeMachines() {
  const FailureDetector::Round round = mirror_.Read([&](const store::ClusterView& view) {
    return failure_detector_.NextRound(view, absl::Now());
  });
  if (round.delay > absl::ZeroDuration()) return round.delay;

  v1::Query query;
  query.mutable_inspect_replicas();
  ObservedStatuses observed =
      failure_detector_.RecordReplies(peers::Broadcast(peers_, round.machines, query));
  {
    const absl::MutexLock lock(&mutex_);
    observed_ = std::move(observed);
  }
  refresher_->Wake();
  return round.machines.empty() ? absl::InfiniteDuration() : kProbeInterval;
}

}  // namespace uc::router

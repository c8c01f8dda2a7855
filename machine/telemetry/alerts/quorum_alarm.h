#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/threads.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/telemetry/webhooks/posts.h"
#include "uc/v1/monitor.pb.h"

namespace uc::alerts {

// Tells the webhooks that the quorum is lost, which no event can do, since events need the store.
// Once the quorum is back it records the problem, so that its end is reported like any other. Every
// machine has an alarm, with a thread of its own. The mirror and the peers must outlive it.
//
// The voters and a few other machines form a line. A machine tells only if none of them that it
// reaches has quorum, and none stands before it. So each side of a partition may tell once.
class QuorumAlarm {
 public:
  struct Options {
    std::string machine_id;
    std::function<v1::ClusterReport()> gather_report;
    webhooks::SendFunction send = SendHttp;
    // How long the store must have been away.
    absl::Duration delay = absl::Seconds(25);
  };

  QuorumAlarm(store::Mirror& mirror, peers::Peers& peers, Options options);

 private:
  absl::Duration RunPass(const Cancellation& stopping);
  bool IsFirstInLine() const;
  void Tell(v1::Problem& problem, const Cancellation& stopping) const;
  absl::Status Record(const v1::Problem& problem) const;

  store::Mirror& mirror_;
  peers::Peers& peers_;
  const Options options_;
  // Only the worker's thread uses these fields.
  absl::Time lost_at_ = absl::InfiniteFuture();
  std::optional<v1::Problem> problem_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::alerts

// Streams a rollout's progress to a client. The progress comes from the mirror, so any machine can
// stream it. The leader's own machine adds what is not in the store yet.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/deploy/rollout/progress_board.h"
#include "uc/v1/cluster.pb.h"

namespace uc::rollout {

// The client of one streaming call. `send` delivers an event, and `gone` returns whether the client
// has disconnected.
struct Listener {
  std::function<void(const v1::DeployEvent&)> send;
  std::function<bool()> gone;
};

// Waits until the mirror has changed since `revision`, or `timeout` has passed. Cancelled if the
// client disconnects, and Unavailable if the mirror stays cut off from the store.
absl::Status AwaitChange(const store::Mirror& mirror, int64_t revision, const Listener& listener,
                         absl::Duration timeout = absl::InfiniteDuration());

// Sends the rollout's events, from `started` to the outcome, and blocks until then. `has_plan` says
// that the client already knows the steps of the first stage.
absl::Status FollowRollout(const store::Mirror& mirror, peers::Peers& peers,
                           const ProgressBoard& board, const std::string& project,
                           uint64_t revision, bool has_plan, const Listener& listener);

}  // namespace uc::rollout

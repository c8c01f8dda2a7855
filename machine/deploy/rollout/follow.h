// Tells a client how a rollout goes. It reads the mirror, so any machine can.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/cluster.pb.h"

namespace uc {

// The client of one streaming call.
struct Listener {
  std::function<void(const v1::DeployEvent&)> send;
  std::function<bool()> gone;
};

// Waits for any change to the mirror after `revision`, while the client and the store are there. It
// also returns after `patience`.
absl::Status AwaitChange(const Mirror& mirror, int64_t revision, const Listener& listener,
                         absl::Duration patience = absl::InfiniteDuration());

// Sends every event from `started` to the outcome. `has_plan` says that the client knows the first
// leg.
absl::Status FollowRollout(const Mirror& mirror, Peers& peers, const std::string& project,
                           uint64_t revision, bool has_plan, const Listener& listener);

}  // namespace uc

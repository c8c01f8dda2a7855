// Starts, stops and restarts deployed services. Each replica's own machine remembers that it is
// stopped, so none of this needs the store.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/session.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc {

struct ControlSurroundings {
  const Mirror& mirror;
  Peers& peers;
  // Null without quorum.
  Session* session;
  std::function<void(const v1::ControlEvent&)> send;
  // Once the client has gone, the machines finish what has begun, and no more is begun.
  std::function<bool()> gone;
  const Cancellation& closing;
};

// With quorum it holds the project's lock, and so waits for a rollout under way. Without, it
// refuses a service that an open rollout is changing.
absl::Status ControlServices(const ControlSurroundings& surroundings,
                             const v1::ControlRequest& request);

}  // namespace uc

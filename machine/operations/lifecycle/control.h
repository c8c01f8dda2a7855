// Starts, stops and restarts deployed services. Each replica's own machine remembers that it is
// stopped, so none of this needs the store.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/session.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::lifecycle {

// The parts of the daemon, and the link to the client, that ControlServices uses.
struct ControlDependencies {
  const store::Mirror& mirror;
  peers::Peers& peers;
  // The daemon's session with the store, or null without quorum.
  store::Session* session;
  std::function<void(const v1::ControlEvent&)> send;
  // Returns whether the client has gone. The machines then finish what has begun, and nothing more
  // is begun.
  std::function<bool()> gone;
  const Cancellation& closing;
};

// Carries out the request, and sends each replica's result. With quorum it holds the project's
// lock, and so waits for a rollout that is under way. Without quorum, it refuses a service that an
// open rollout is changing.
absl::Status ControlServices(const ControlDependencies& deps, const v1::ControlRequest& request);

}  // namespace uc::lifecycle

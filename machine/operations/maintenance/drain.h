// Drains a machine: cordons it, and moves its vote, its replicas and, on request, its volumes to
// other machines.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "machine/deploy/rollout/deployer.h"
#include "uc/v1/upkeep.pb.h"
#include "uc/v1/volume.pb.h"

namespace uc::maintenance {

// The parts of the daemon, and the link to the caller, that DrainMachine uses.
struct DrainDependencies {
  using OnMoveEvent = std::function<void(const v1::MoveEvent&)>;

  const store::Mirror& mirror;
  store::Session& session;
  peers::Peers& peers;
  rollout::Deployer& deployer;
  // Runs MoveVolume, which stops copying once `gone` returns true.
  std::function<absl::Status(const v1::MoveVolumeRequest&, const OnMoveEvent&,
                             const std::function<bool()>& gone)>
      move_volume;
  // Sends an event to the caller. It is called on any thread, one call at a time.
  std::function<void(const v1::DrainEvent&)> send;
  // Returns whether the caller has left.
  std::function<bool()> gone;
  std::function<absl::Time()> now = absl::Now;
};

// Implements DrainMachine in upkeep.proto.
absl::Status DrainMachine(const DrainDependencies& deps, const v1::DrainRequest& request);

}  // namespace uc::maintenance

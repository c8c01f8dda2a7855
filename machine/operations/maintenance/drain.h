#pragma once

#include <functional>

#include "absl/status/status.h"
#include "machine/deploy/rollout/deployer.h"
#include "uc/v1/upkeep.pb.h"
#include "uc/v1/volume.pb.h"

namespace uc {

struct DrainSurroundings {
  using OnMoveEvent = std::function<void(const v1::MoveEvent&)>;

  const Mirror& mirror;
  Session& session;
  Peers& peers;
  Deployer& deployer;
  // As MoveVolume, which stops copying once `gone` says so.
  std::function<absl::Status(const v1::MoveVolumeRequest&, const OnMoveEvent&,
                             const std::function<bool()>& gone)>
      move_volume;
  // Called on any thread, one call at a time.
  std::function<void(const v1::DrainEvent&)> send;
  // Whether the caller has left.
  std::function<bool()> gone;
};

// As DrainMachine in upkeep.proto.
absl::Status DrainMachine(const DrainSurroundings& surroundings, const v1::DrainRequest& request);

}  // namespace uc

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "machine/cluster/store/session.h"
#include "machine/operations/storage/inventory.h"
#include "machine/operations/storage/move_survey.h"

namespace uc {

struct MoveSurroundings {
  const Mirror& mirror;
  Session& session;
  const Inventory& inventory;
  // Plans a deployment and rolls it out. An error unless it commits, or has nothing to do.
  std::function<absl::Status(const v1::Deployment&)> deploy;
  // Called on any thread, one call at a time.
  std::function<void(const v1::MoveEvent&)> send;
  // Whether the caller has left. The move then stops if it is still copying, and else finishes.
  std::function<bool()> gone;
  // Why the services could not start on the target, or OK. It gets the revisions at which the move
  // took the projects' locks, which a dry run does not.
  std::function<absl::Status(const MoveSurvey&, const std::map<std::string, int64_t>& locks)> check;
};

// As MoveVolume in volume.proto.
//
// Until the source notes a volume's departure, nothing has changed but that its replicas stand
// aside, and they go on by themselves when the move's lock ends. From then on the source starts
// nothing on it, and the copy is whole, so another call can always finish.
absl::Status MoveVolume(const MoveSurroundings& surroundings, const v1::MoveVolumeRequest& request);

}  // namespace uc

// Moves a volume to another machine, with the services that use it and their other volumes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "machine/cluster/store/session.h"
#include "machine/operations/storage/data_locks.h"
#include "machine/operations/storage/inventory.h"
#include "machine/operations/storage/move_survey.h"

namespace uc::storage {

// The parts of the daemon, and the link to the caller, that MoveVolume uses.
struct MoveDependencies {
  const store::Mirror& mirror;
  store::Session& session;
  const Inventory& inventory;
  // Plans a deployment and rolls it out. Returns an error unless the rollout commits or has nothing
  // to do.
  std::function<absl::Status(const v1::Deployment&)> deploy;
  // Sends an event to the caller. It is called on any thread, one call at a time.
  std::function<void(const v1::MoveEvent&)> send;
  // Returns whether the caller has left. The move then stops if it is still copying, and otherwise
  // finishes.
  std::function<bool()> gone;
  // Returns why the services could not start on the target, or OK. `locks` holds the revisions at
  // which the move took its locks, and is empty in a dry run.
  std::function<absl::Status(const MoveSurvey&, const std::map<std::string, int64_t>& locks)>
      check_target;
};

// Implements MoveVolume in volume.proto.
//
// The volumes are copied in passes while their services run, and the services stop only for the
// last pass. Until the source saves a volume's move record, nothing has changed except that the
// replicas have released the volume, and they start again by themselves when the move's lock ends.
// Once the record is saved, the source starts nothing on the volume and the copy is complete, so
// another call can always finish the move.
absl::Status MoveVolume(const MoveDependencies& deps, const v1::MoveVolumeRequest& request);

}  // namespace uc::storage

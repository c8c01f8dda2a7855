// Delivers the edits of a project's local files into this machine's volumes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/keyed_mutex.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/shipped_files.h"
#include "machine/containers/volumes/volume_manager.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/query.pb.h"

namespace uc::replicas {

// Merges local edits into volumes before a container first starts. The versions that it compares
// come from the store's specs, so it also works on a volume that has been moved or imported. The
// database records which revision each volume got last, so that a volume that has missed some can
// catch up. Thread-safe.
class LocalEdits {
 public:
  LocalEdits(const store::Mirror& mirror, sqlite::Database& database,
             volumes::VolumeManager& volume_manager, volumes::OpenBlob open_blob)
      : mirror_(mirror),
        database_(database),
        volumes_(volume_manager),
        open_blob_(std::move(open_blob)) {}

  // Returns the edits that a deploy of the service would make here, and changes nothing.
  absl::StatusOr<v1::PreviewEditsResponse> Preview(const v1::PreviewEditsRequest& request);

  // Updates the replica's volumes. During a rollout of the replica's spec, it delivers that spec's
  // edits. During an undo, it reverts the rollout's edits. Otherwise it delivers only the edits
  // that a volume has missed, as while its machine was away.
  // FailedPrecondition names a file that a container has changed since the plan was made.
  absl::Status Deliver(const v1::Replica& replica);
  // Calls Deliver if a rollout is being undone, and otherwise does nothing.
  absl::Status RevertIfUndoing(const v1::Replica& replica);

  // Returns the full path of the part of a volume that the mount shows. A part that is missing is
  // first created from the mount's own files.
  absl::StatusOr<std::string> EnsureSubpath(const v1::Mount& mount, const std::string& folder);

 private:
  // Returns the revision whose edits the mount's part of its volume got last, or zero. Later
  // changes are the work of that revision's own containers, and are no conflict for its next
  // replica.
  absl::StatusOr<uint64_t> DeliveredRevision(const store::ShippedFiles& mount_files) const;
  absl::Status SaveDeliveredRevision(const store::ShippedFiles& mount_files, uint64_t revision);

  const store::Mirror& mirror_;
  sqlite::Database& database_;
  volumes::VolumeManager& volumes_;
  const volumes::OpenBlob open_blob_;

  // A volume's name is locked while the volume is compared or changed.
  KeyedMutex busy_;
};

}  // namespace uc::replicas

// Brings the edits of a project's local files into this machine's volumes.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/cluster/store/mirror.h"
#include "machine/cluster/store/shipped_files.h"
#include "machine/containers/volumes/depot.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/query.pb.h"

namespace uc {

// The versions that it compares come from the store's specs, so it works on a volume that has been
// moved or imported too. The database notes which revision each volume got last, for a volume that
// has missed some. Thread-safe.
class LocalEdits {
 public:
  LocalEdits(const Mirror& mirror, Database& database, Depot& depot)
      : mirror_(mirror), database_(database), depot_(depot) {}

  absl::StatusOr<v1::PreviewEditsResponse> Preview(const v1::PreviewEditsRequest& request);

  // If a rollout is bringing in the replica's spec, delivers the edits in that. If one is being
  // undone, takes its edits back from the replica's volumes. Otherwise delivers only the edits that
  // a volume has missed, as while its machine was away.
  // FailedPrecondition names a file that a container has changed since the plan was made.
  absl::Status Deliver(const v1::Replica& replica);
  // The same, for an undo only.
  absl::Status TakeBack(const v1::Replica& replica);

  // Returns the full path of the part of a volume that the mount shows. If that is missing, it is
  // first made from the mount's own files.
  absl::StatusOr<std::string> EnsureSubpath(const v1::Mount& mount, const std::string& folder);

 private:
  // The revision whose edits the mount's part of its volume got last, or zero. What changes after
  // that is the work of that revision's own containers, and no conflict for its next replica.
  absl::StatusOr<uint64_t> Delivered(const ShippedFiles& mine) const;
  absl::Status NoteDelivered(const ShippedFiles& mine, uint64_t revision);

  const Mirror& mirror_;
  Database& database_;
  Depot& depot_;

  // Held while a volume is compared or changed.
  absl::Mutex mutex_;
};

}  // namespace uc

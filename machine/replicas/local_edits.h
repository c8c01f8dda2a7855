// Brings the edits of a project's local files into this machine's volumes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/store/mirror.h"
#include "machine/volumes/depot.h"
#include "uc/v1/query.pb.h"

namespace uc {

// The versions that it compares come from the store's specs, so it keeps nothing on the disk, and
// works on a volume that has been moved or imported too. Thread-safe.
class LocalEdits {
 public:
  LocalEdits(const Mirror& mirror, Depot& depot) : mirror_(mirror), depot_(depot) {}

  absl::StatusOr<v1::PreviewEditsResponse> Preview(const v1::PreviewEditsRequest& request);

  // If a rollout is bringing in the replica's spec, delivers the edits in that. If one is being
  // undone, takes its edits back from the replica's volumes. Otherwise does nothing.
  // FailedPrecondition names a file that a container has changed since the plan was made.
  absl::Status Deliver(const v1::Replica& replica);
  // The same, for an undo only.
  absl::Status TakeBack(const v1::Replica& replica);

  // Returns the full path of the part of a volume that the mount shows. If that is missing, it is
  // first made from the mount's own files.
  absl::StatusOr<std::string> EnsureSubpath(const v1::Mount& mount, const std::string& folder);

 private:
  const Mirror& mirror_;
  Depot& depot_;

  // Held while a volume is compared or changed.
  absl::Mutex mutex_;
  // By volume and subpath, the revision whose edits it last got. What changes after that is the
  // work of that revision's own containers, and no conflict for its next replica.
  std::map<std::string, uint64_t> delivered_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

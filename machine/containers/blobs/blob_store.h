// The blobs on this machine's disk.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "machine/containers/volumes/tree.h"
#include "uc/v1/spec.pb.h"

namespace uc::blobs {

// How long a blob stays after it was last wanted. It covers the time from a push to its rollout.
inline constexpr absl::Duration kBlobGracePeriod = absl::Hours(1);

// Keeps each blob as one file, as privately as the store keeps a value: the file's name is a keyed
// hash of the digest, and its content is encrypted in chunks, each of which can be read alone. The
// file's time of modification is when the blob was last wanted. Thread-safe.
class BlobStore {
 public:
  // Removes the writes that an earlier process left unfinished in `folder`.
  BlobStore(std::string folder, const std::string& store_key);

  const std::string& folder() const { return folder_; }
  bool empty() const;

  // Returns whether the blob is here, and if so starts its grace period anew.
  bool Keep(const v1::Blob& blob);

  // Stores what `source` gives. Returns DataLoss unless that has the blob's size and digest. After
  // any error, nothing is left.
  absl::Status Put(const v1::Blob& blob, const volumes::ByteSource& source);

  // Returns NotFound if the blob is not here. A reader that meets damage removes the blob, so that
  // it can be copied again, and returns DataLoss.
  absl::StatusOr<volumes::BlobReader> Open(const std::string& digest) const;

  // Removes the blobs whose grace period has ended by `now`.
  absl::Status Prune(absl::Time now);

 private:
  std::string PathOf(const std::string& digest) const;
  absl::Status WriteSealed(const v1::Blob& blob, const volumes::ByteSource& source,
                           const std::string& path) const;

  const std::string folder_;
  const std::string name_key_;
  const std::string seal_key_;
  // Prune holds this mutex, so that it never removes a blob that Keep has just reported.
  absl::Mutex prune_mutex_;
};

}  // namespace uc::blobs

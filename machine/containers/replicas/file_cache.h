// The unpacked copies of read-only local paths that came as blobs.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/keyed_mutex.h"
#include "machine/containers/volumes/tree.h"
#include "uc/v1/spec.pb.h"

namespace uc::replicas {

// How long an unpacked copy waits for a replica that is to use it.
inline constexpr absl::Duration kUnpackedGracePeriod = absl::Minutes(10);

// Unpacks each archive once, for all the replicas on this machine that mount it. A replica claims a
// copy with a hard link to the copy's marker file, so the link count says whether a copy is in use,
// and a claim ends with the replica's folder. Thread-safe.
class FileCache {
 public:
  // `machine` returns this machine's name, for error messages.
  FileCache(std::string folder, volumes::OpenBlob open_blob, std::function<std::string()> machine)
      : folder_(std::move(folder)),
        open_blob_(std::move(open_blob)),
        machine_(std::move(machine)) {}

  const volumes::OpenBlob& open_blob() const { return open_blob_; }

  // Returns the folder with the content of `files.archive_blob`, which is unpacked first if need
  // be. If `claim` is a path, the folder stays until the file that this call creates there is
  // removed.
  absl::StatusOr<std::string> Unpack(const v1::ProjectFiles& files, const std::string& claim = "");

  // Removes the copies that have no claim and whose grace period has ended by `now`, and those that
  // were never finished.
  absl::Status Prune(absl::Time now);

 private:
  absl::Status Fill(const v1::ProjectFiles& files, const std::string& copy) const;

  const std::string folder_;
  const volumes::OpenBlob open_blob_;
  const std::function<std::string()> machine_;
  // A copy's path is locked while the copy is being made, claimed or removed.
  KeyedMutex copies_;
};

}  // namespace uc::replicas

// Protects volumes from Docker's prune, which removes every stopped container and then every volume
// that no container mounts. A replica is stopped between two restarts, after `uc stop`, and when
// its job is done. So one idle container, the anchor, mounts the volumes that must stay. The anchor
// runs the machine's own `sleep` on an empty image, and so needs no registry.
#pragma once

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/docker/api.h"
#include "machine/host/docker/wire.h"

namespace uc::docker {

// Creates and replaces the anchor container. The set of anchored volumes is read from Docker, so it
// survives a restart of the daemon. Thread-safe.
class VolumeAnchor {
 public:
  explicit VolumeAnchor(Api& api) : api_(api) {}

  // Implements Engine::ProtectVolumes. The new anchor is running before the old one is removed.
  absl::Status Protect(const std::set<std::string>& volumes);

  // Removes the volume, even if the anchor mounts it.
  absl::Status RemoveVolume(const std::string& volume, absl::Duration timeout);

 private:
  // Anchor containers, by name.
  using Containers = std::map<std::string, ListedContainer>;

  absl::StatusOr<Containers> List() const;
  absl::Status Replace(const std::set<std::string>& volumes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Create(const std::string& name, const std::set<std::string>& volumes) const;
  absl::Status RemoveAllBut(const std::string& kept) const;

  Api& api_;
  // Docker creates any missing volume that a new container names. This mutex keeps a volume from
  // being removed while an anchor is being created.
  absl::Mutex mutex_;
};

}  // namespace uc::docker

// Docker's prune removes every stopped container, and then every volume that no container has. A
// replica is stopped between two restarts, after `uc stop`, and when its job is done. So one idle
// container, the anchor, mounts the volumes that must stay. It runs the machine's own `sleep` on an
// empty image, and so needs no registry.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/http/http.h"

namespace uc::docker {

// Thread-safe. Which volumes are anchored is read from Docker, so it outlasts the daemon.
class VolumeAnchor {
 public:
  // Sends a request whose `url` is a path of the API, and returns the body of a success.
  using Send = std::function<absl::StatusOr<std::string>(HttpRequest)>;

  explicit VolumeAnchor(Send send) : send_(std::move(send)) {}

  // As Engine::ProtectVolumes. A new anchor runs before the old one goes.
  absl::Status Protect(const std::set<std::string>& volumes);

  // Removes the volume, also if the anchor has it.
  absl::Status RemoveVolume(const std::string& volume, absl::Duration timeout);

 private:
  struct Container {
    bool running = false;
    std::set<std::string> volumes;
  };
  // By name.
  using Containers = std::map<std::string, Container>;

  absl::StatusOr<Containers> List() const;
  absl::Status Replace(const std::set<std::string>& volumes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Create(const std::string& name, const std::set<std::string>& volumes) const;
  absl::Status RemoveAllBut(const std::string& kept) const;

  const Send send_;
  // Docker makes a volume that a new container names, so none may be removed while an anchor is
  // being made.
  absl::Mutex mutex_;
};

}  // namespace uc::docker

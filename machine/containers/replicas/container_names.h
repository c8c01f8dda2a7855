// Gives containers the names that their services ask for with `container_name`.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/docker/engine.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/replica.pb.h"

namespace uc::replicas {

// Returns the container name that each of one machine's replicas is to have, by the replica's name.
// Of the replicas of a project that ask for one name, the one that serves gets it.
std::map<std::string, std::string> ChooseContainerNames(const std::vector<v1::Replica>& replicas);

// Renames the containers of one machine. A container is created under its replica's name, has the
// name that its service asks for while it is in service, and then gets its first name back. So an
// old and a new container can exist side by side. The rest of the daemon goes on using the
// replica's name, which is bound to the container's id. A name that any other container has is left
// to that container. Thread-safe.
class ContainerNames {
 public:
  ContainerNames(docker::Engine& engine, sqlite::Database& database)
      : engine_(engine), database_(database) {}

  // Binds the names of the containers that an earlier daemon has renamed. Call it before any other
  // use of the engine's containers.
  absl::Status Restore();

  // Renames containers until they are as ChooseContainerNames says. Returns whether every name was
  // free. `list` is called under a lock, so that no older list is applied after a newer one.
  absl::StatusOr<bool> Assign(const std::function<std::vector<v1::Replica>()>& list);

 private:
  absl::Status GiveBack(const std::string& replica) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Give(const std::string& replica, const std::string& name)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  docker::Engine& engine_;
  sqlite::Database& database_;
  absl::Mutex mutex_;
  // The ids of the containers that may have been renamed, by replica. The database has a copy.
  std::map<std::string, std::string> ids_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::replicas

#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/local_edits.h"
#include "machine/containers/volumes/depot.h"
#include "machine/host/docker/engine.h"
#include "machine/host/process/folders.h"
#include "uc/v1/local.pb.h"

namespace uc {

// Makes replicas' containers, and what those need around them. Thread-safe.
class Workshop {
 public:
  Workshop(Engine& engine, const Mirror& mirror, Depot& depot, LocalEdits& edits,
           NetworkConfig network, Folders folders)
      : engine_(engine),
        mirror_(mirror),
        depot_(depot),
        edits_(edits),
        network_(std::move(network)),
        folders_(std::move(folders)) {}

  // What the replica's container runs. Unavailable while the mirror lacks it.
  absl::StatusOr<v1::ContainerSpec> SpecOf(const v1::Replica& replica) const;

  // Makes the volumes and files that are missing, and returns what to create the container with.
  struct Prepared {
    ContainerConfig config;
    std::vector<std::string> volumes;
    std::set<std::string> writable_volumes;
  };
  absl::StatusOr<Prepared> Prepare(const v1::LocalReplica& record) const;

  // Before each start: puts back the files that a reboot has taken. Before the first start of a
  // life, it also delivers local edits.
  absl::Status Refurnish(const v1::LocalReplica& record) const;

  // The engine repeats a log option that it refuses. This hides those that come from secrets.
  absl::Status WithoutSecrets(const v1::Replica& replica, const absl::Status& status) const;

  // Once its container is gone.
  absl::Status Clear(const std::string& replica) const;

  // Why it must not run now, as while one of its volumes is being moved; or OK.
  absl::Status VolumesAvailable(const v1::LocalReplica& record) const;

 private:
  absl::StatusOr<Engine::Volume> EnsureVolume(const v1::LocalReplica& record,
                                              const v1::Mount& mount) const;
  // What fills the mount's volume when it is made. Empty if nothing does.
  std::string SeedOf(const v1::Replica& replica, const v1::Mount& mount) const;

  Engine& engine_;
  const Mirror& mirror_;
  Depot& depot_;
  LocalEdits& edits_;
  const NetworkConfig network_;
  const Folders folders_;
};

}  // namespace uc

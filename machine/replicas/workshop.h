#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/docker/engine.h"
#include "machine/process/folders.h"
#include "machine/store/mirror.h"
#include "uc/v1/local.pb.h"

namespace uc {

// Makes replicas' containers, and what those need around them. Thread-safe.
class Workshop {
 public:
  Workshop(Engine& engine, const Mirror& mirror, NetworkConfig network, Folders folders)
      : engine_(engine),
        mirror_(mirror),
        network_(std::move(network)),
        folders_(std::move(folders)) {}

  // What the replica's container runs. Unavailable while the mirror lacks it.
  absl::StatusOr<v1::ContainerSpec> SpecOf(const v1::Replica& replica) const;

  // Makes the volumes that are missing, and returns what to create the container with.
  absl::StatusOr<ContainerConfig> Prepare(const v1::LocalReplica& record) const;

 private:
  absl::Status EnsureVolume(const v1::LocalReplica& record, const v1::Mount& mount) const;

  Engine& engine_;
  const Mirror& mirror_;
  const NetworkConfig network_;
  const Folders folders_;
};

}  // namespace uc

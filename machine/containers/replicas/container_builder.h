#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/file_cache.h"
#include "machine/containers/replicas/local_edits.h"
#include "machine/containers/replicas/owners.h"
#include "machine/containers/volumes/volume_manager.h"
#include "machine/host/docker/engine.h"
#include "machine/host/process/folders.h"
#include "uc/v1/local.pb.h"

namespace uc::replicas {

// Prepares what a replica's container needs: its configuration, volumes and files. The Controller
// creates and starts the container itself. Thread-safe.
class ContainerBuilder {
 public:
  ContainerBuilder(docker::Engine& engine, const store::Mirror& mirror,
                   volumes::VolumeManager& volume_manager, LocalEdits& edits, FileCache& files,
                   docker::NetworkConfig network, process::Folders folders)
      : engine_(engine),
        mirror_(mirror),
        volumes_(volume_manager),
        edits_(edits),
        files_(files),
        network_(std::move(network)),
        folders_(std::move(folders)) {}

  // Returns the spec of the replica's container, or Unavailable while the mirror lacks it.
  absl::StatusOr<v1::ContainerSpec> SpecOf(const v1::Replica& replica) const;

  // A container's configuration, and the names of the volumes that it mounts.
  struct Prepared {
    docker::ContainerConfig config;
    std::vector<std::string> volumes;
    std::set<std::string> writable_volumes;
  };
  // Creates the volumes and files that are missing, and returns what to create the container with.
  absl::StatusOr<Prepared> Prepare(const v1::LocalReplica& record, const Owners& owners) const;

  // Puts back the files that a reboot has removed; call it before each start. Before the first
  // start of a generation, it also delivers local edits.
  absl::Status RestoreFiles(const v1::LocalReplica& record) const;

  // Returns `status` with the values of secret log options hidden, because the engine's error
  // repeats a log option that it refuses.
  absl::Status WithoutSecrets(const v1::Replica& replica, const absl::Status& status) const;

  // Removes the replica's files, once its container is gone.
  absl::Status RemoveReplicaFiles(const std::string& replica) const;

  // Returns why the replica must not run now, as while one of its volumes is being moved, or OK.
  absl::Status CheckVolumesAvailable(const v1::LocalReplica& record) const;

 private:
  // Returns the engine's name for the service's image. `own_image` is that of the replica's image.
  absl::StatusOr<std::string> ServiceImageOf(v1::Replica replica,
                                             const std::string& own_image) const;
  // Has Docker copy the service's image into the empty volumes now, and turns that copy off in
  // `spec`. A step of `pre_start` thus sees the image's files, and no later copy undoes its chown.
  absl::Status FillVolumes(const v1::LocalReplica& record, const std::string& image,
                           v1::ContainerSpec& spec) const;
  absl::StatusOr<docker::Engine::Volume> EnsureVolume(const v1::LocalReplica& record,
                                                      const v1::Mount& mount) const;
  // Returns the files that fill the mount's volume when it is created. They may have no archive.
  v1::ProjectFiles SeedOf(const v1::Replica& replica, const v1::Mount& mount) const;

  docker::Engine& engine_;
  const store::Mirror& mirror_;
  volumes::VolumeManager& volumes_;
  LocalEdits& edits_;
  FileCache& files_;
  const docker::NetworkConfig network_;
  const process::Folders folders_;
};

}  // namespace uc::replicas

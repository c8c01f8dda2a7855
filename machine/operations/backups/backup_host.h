// The parts of a machine with which backups are made, proven and restored.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "machine/containers/replicas/replica_host.h"
#include "proto/restic/restic.h"
#include "uc/v1/setup.pb.h"

namespace uc::backups {

// Where restic keeps its cache, under the daemon's data.
inline constexpr char kCacheFolder[] = "/restic-cache";

struct Host {
  store::Mirror& mirror;
  docker::Engine& engine;
  replicas::ReplicaHost& replicas;
  process::Folders folders;
  std::string machine_id;
  std::function<absl::StatusOr<v1::Backup>()> export_cluster;
  // Makes sure that the engine has the spec's image.
  std::function<absl::Status(const v1::ServiceSpec&, const Cancellation&)> fetch_image;
};

// Opens the cluster's repository, or the given one. The cancellation must outlive the result.
absl::StatusOr<std::unique_ptr<Restic>> OpenRepository(const Host& host,
                                                       const Cancellation& cancellation);
absl::StatusOr<std::unique_ptr<Restic>> OpenRepository(const Host& host,
                                                       const v1::BackupRepository& repository,
                                                       const Cancellation& cancellation);

// Repeats `work` for as long as it fails with Aborted, as it does while the repository is locked.
// It removes the locks of programs that have died.
absl::Status RetryWhileLocked(const Restic& restic, const std::function<absl::Status()>& work,
                              const Cancellation& cancellation);

}  // namespace uc::backups

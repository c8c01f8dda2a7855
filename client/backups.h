// The backups of volumes and of the cluster's state in a restic repository: the calls of
// backup.proto. client/tasks.h starts a backup or a proof.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/client.h"
#include "uc/v1/backup.pb.h"
#include "uc/v1/setup.pb.h"

namespace uc {

// The class is thread-safe, and must not outlive the client.
class Backups {
 public:
  explicit Backups(Client& client) : transport_(TransportOf(client)) {}

  absl::StatusOr<v1::BackupSummary> Set(const v1::SetBackupsRequest& request,
                                        const Cancellation& cancellation = Cancellation::Never());
  absl::StatusOr<v1::ListBackupsResponse> List(
      const Cancellation& cancellation = Cancellation::Never());
  // Passes each event to `on_event`, which may be null. The result of a dry run is empty.
  absl::StatusOr<v1::RestoreResult> Restore(
      const v1::RestoreBackupRequest& request,
      const std::function<void(const v1::RestoreEvent&)>& on_event,
      const Cancellation& cancellation = Cancellation::Never());

 private:
  Transport& transport_;
};

// A cluster's state from a repository, and the snapshots of that cluster, oldest first.
struct ClusterInRepository {
  v1::Backup backup;
  std::vector<v1::Snapshot> snapshots;
};

// Reads the newest backup of a cluster's state, or the one whose id starts with `snapshot_id`. It
// needs no cluster, but runs restic on this computer.
absl::StatusOr<ClusterInRepository> ReadClusterFrom(
    const v1::BackupRepository& repository, const std::string& snapshot_id = "",
    const Cancellation& cancellation = Cancellation::Never());

}  // namespace uc

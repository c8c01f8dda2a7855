// Puts a backup in the place of a service's data.
#pragma once

#include <functional>
#include <vector>

#include "machine/cluster/store/session.h"
#include "machine/operations/storage/inventory.h"
#include "uc/v1/backup.pb.h"

namespace uc::backups {

// The parts of the daemon, and the link to the caller, that RestoreBackup uses.
struct RestoreDependencies {
  const store::Mirror& mirror;
  store::Session& session;
  const storage::Inventory& inventory;
  // These three are as in storage::MoveDependencies.
  std::function<absl::Status(const v1::Deployment&)> deploy;
  std::function<void(const v1::RestoreEvent&)> send;
  std::function<bool()> gone;
};

// Implements RestoreBackup in backup.proto. `snapshots` is oldest first.
//
// The backup is fetched into scratch volumes while the services run. They then stop, and each
// volume changes its content in one rename.
absl::Status RestoreBackup(const RestoreDependencies& deps,
                           const std::vector<v1::Snapshot>& snapshots,
                           const v1::RestoreBackupRequest& request);

}  // namespace uc::backups

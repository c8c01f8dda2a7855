// Restores backups into scratch volumes: to prove them, or as the first step of a restore.
#pragma once

#include <string>

#include "machine/operations/backups/backup_host.h"
#include "uc/v1/task.pb.h"
#include "uc/v1/volume_task.pb.h"

namespace uc::backups {

// Runs a task of the kind PROOF, and returns what it has shown. OutOfRange means that there is no
// backup yet.
absl::StatusOr<std::string> ProveBackup(const Host& host, const v1::TaskName& task,
                                        const Cancellation& cancellation);

// Performs the volume task FETCH_BACKUP.
absl::StatusOr<v1::VolumeReport> FetchBackup(const Host& host, const v1::Snapshot& snapshot,
                                             const Cancellation& cancellation);

}  // namespace uc::backups

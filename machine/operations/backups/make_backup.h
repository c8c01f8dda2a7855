// Makes one backup on this machine.
#pragma once

#include <string>

#include "machine/operations/backups/backup_host.h"
#include "uc/v1/task.pb.h"

namespace uc::backups {

// Runs a task of the kind BACKUP, and returns what it has done. OutOfRange means that there was
// nothing to back up.
absl::StatusOr<std::string> MakeBackup(const Host& host, const v1::TaskName& task,
                                       const Cancellation& cancellation);

}  // namespace uc::backups

#pragma once

#include "client/backups.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// Restores the volumes that a restored cluster knows only on its former machines, and starts no
// service. Returns whether all of them are back.
absl::StatusOr<bool> RestoreLostVolumes(Session& session, const v1::BackupRepository& repository,
                                        const std::vector<v1::Snapshot>& snapshots);

}  // namespace uc::cli

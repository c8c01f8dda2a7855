// The cluster's settings for backups.
#pragma once

#include "machine/operations/backups/backup_host.h"

namespace uc::backups {

// Returns the settings in force. They are those of a cluster without backups if `repository` is
// empty.
v1::BackupSummary Summarize(const store::ClusterView& view);

// These implement the calls of the same names in backup.proto.
absl::StatusOr<v1::BackupSummary> SetBackups(const Host& host, const v1::SetBackupsRequest& request,
                                             const Cancellation& cancellation);
absl::StatusOr<v1::ListBackupsResponse> ListBackups(const Host& host,
                                                    const Cancellation& cancellation);

}  // namespace uc::backups

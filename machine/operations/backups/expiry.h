// Decides which backups are kept, and deletes the others.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "machine/operations/backups/backup_host.h"
#include "machine/operations/backups/targets.h"

namespace uc::backups {

// Returns the retention that applies to a snapshot, or nothing if it is to stay for good.
using RetentionOf = std::function<std::optional<v1::Retention>(const v1::Snapshot&)>;

// Returns the ids of the cluster's snapshots that are not to be kept. `snapshots` is oldest first.
//
// Of each owner, all from the last two days are kept, and the last that each machine has made. So
// is each machine's last one of the latest days, weeks and months. Periods without a backup do not
// count, so a time in which backups fail costs no earlier one.
std::vector<std::string> ExpiredSnapshots(const std::vector<v1::Snapshot>& snapshots,
                                          const std::string& cluster_id, const RetentionOf& keep_of,
                                          absl::Time now);

absl::Status Forget(const Restic& restic, const std::vector<std::string>& ids,
                    const Cancellation& cancellation);

// Runs a task of the kind PRUNE, and returns what it has done.
absl::StatusOr<std::string> Prune(const Host& host, const Cancellation& cancellation);

}  // namespace uc::backups

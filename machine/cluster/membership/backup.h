// Making a backup of the store, and turning a backup into the content of a new store.
#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/membership/epochs.h"
#include "uc/v1/setup.pb.h"

namespace uc::membership {

// The format that this release writes. A backup in a newer format is refused.
inline constexpr uint32_t kBackupFormat = 1;

v1::Backup MakeBackup(const v1::ClusterKeys& keys, v1::StoreCopy store, absl::Time now);

// Returns the seed of the epoch after the backup's, with `founder` as the only active machine and
// with webhooks turned off. Policy in machine.proto describes `drill`.
absl::StatusOr<Seed> SeedFromBackup(const v1::Backup& backup, const v1::Machine& founder,
                                    bool drill = false);

}  // namespace uc::membership

#pragma once

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "machine/cluster/membership/epochs.h"
#include "uc/v1/setup.pb.h"

namespace uc {

// The format that this release writes. A backup with a higher one is refused.
inline constexpr uint32_t kBackupFormat = 1;

v1::Backup MakeBackup(const v1::ClusterKeys& keys, v1::StoreCopy store, absl::Time now);

// The next epoch after the backup's, on `founder` alone and with its webhooks off. For `drill`, see
// Policy in machine.proto.
absl::StatusOr<Seed> SeedFromBackup(const v1::Backup& backup, const v1::Machine& founder,
                                    bool drill = false);

}  // namespace uc

#include "machine/membership/backup.h"

#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "proto/convert.h"

namespace uc {

v1::Backup MakeBackup(const v1::ClusterKeys& keys, v1::StoreCopy store, absl::Time now) {
  v1::Backup backup;
  backup.set_format(kBackupFormat);
  *backup.mutable_made_at() = ToProto(now);
  *backup.mutable_keys() = keys;
  *backup.mutable_store() = std::move(store);
  return backup;
}

absl::StatusOr<Seed> SeedFromBackup(const v1::Backup& backup, const v1::Machine& founder) {
  if (backup.format() > kBackupFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("the backup has format ", backup.format(),
                     ", from a newer uc; this one reads up to format ", kBackupFormat));
  }
  if (backup.format() == 0 || backup.keys().store_key().size() != kSealKeyBytes) {
    return absl::DataLossError("the backup is damaged: it has no keys");
  }
  const Codec codec(backup.keys().store_key());
  UC_ASSIGN_OR_RETURN(const ClusterView view,
                      Annotate(DecodeCopy(backup.store(), codec), "the backup"));
  std::set<std::string> everyone;
  for (const auto& [id, row] : view.machines.rows) everyone.insert(id);
  return NextSeed(backup.store(), everyone, founder, codec, RandomId());
}

}  // namespace uc

#include "machine/cluster/membership/backup.h"

#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "proto/convert.h"

namespace uc::membership {

v1::Backup MakeBackup(const v1::ClusterKeys& keys, v1::StoreCopy store, absl::Time now) {
  v1::Backup backup;
  backup.set_format(kBackupFormat);
  *backup.mutable_made_at() = ToProto(now);
  *backup.mutable_keys() = keys;
  *backup.mutable_store() = std::move(store);
  return backup;
}

absl::StatusOr<Seed> SeedFromBackup(const v1::Backup& backup, const v1::Machine& founder,
                                    bool drill) {
  if (backup.format() > kBackupFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("the backup has format ", backup.format(),
                     ", from a newer uc; this one reads up to format ", kBackupFormat));
  }
  if (backup.format() == 0 || backup.keys().store_key().size() != kSealKeyBytes) {
    return absl::DataLossError("the backup is damaged: it has no keys");
  }
  const store::Codec codec(backup.keys().store_key());
  UC_ASSIGN_OR_RETURN(const store::ClusterView view,
                      Annotate(store::DecodeCopy(backup.store(), codec), "the backup"));
  if (view.settings.rows.empty())
    return absl::DataLossError("the backup is damaged: the cluster's settings cannot be read");
  v1::StoreCopy copy = backup.store();
  // The jobs that were due after the backup may well have run, and must not count as missed.
  for (const auto& [id, row] : view.tasks.rows)
    copy.mutable_entries()->erase(std::string(store::keys::kTasks) + id);

  v1::ClusterSettings settings = view.settings.Get("");
  // The cluster that the backup was made from may still be posting to the same webhooks.
  settings.mutable_policy()->set_webhooks(false);
  settings.mutable_policy()->set_drill(drill);
  store::PutInCopy(copy, codec, store::keys::kSettings, settings);
  std::set<std::string> everyone;
  for (const auto& [id, row] : view.machines.rows) {
    everyone.insert(id);
    v1::Machine machine = row.value;
    machine.set_from_backup(id != founder.id());
    store::PutInCopy(copy, codec, store::keys::kMachines + id, machine);
  }
  return NextSeed(std::move(copy), everyone, founder, codec, RandomId());
}

}  // namespace uc::membership

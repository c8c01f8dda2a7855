#include "machine/cluster/membership/store_repair.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "machine/cluster/membership/epochs.h"
#include "machine/cluster/store/damage.h"
#include "machine/cluster/store/migration.h"

namespace uc::membership {
namespace {

// A leader cannot continue a rollout that has lost steps, so this adds a pause to `write`.
void PauseIfStepsAreLost(const store::ClusterView& view, const store::Codec& codec,
                         absl::string_view key, store::Transaction& write) {
  if (write.deletes.empty() || !absl::ConsumePrefix(&key, store::keys::kSteps)) return;
  const std::string id(key.substr(0, key.rfind('/')));
  const v1::RolloutRecord* open = view.rollouts.Find(id);
  if (open == nullptr || open->finished()) return;
  v1::RolloutRecord record = *open;
  if (!record.has_outcome()) {
    PauseRollout("some of its steps were lost from the cluster's store", record);
    record.mutable_outcome()->set_next("Deploy again: uc deploy");
  }
  record.set_finished(true);
  write.guards.push_back({store::keys::kRollouts + id, store::Transaction::Guard::kChangedAt,
                          view.rollouts.ModRevision(id)});
  write.puts.push_back(codec.Put(store::keys::kRollouts + id, record));
}

}  // namespace

absl::StatusOr<v1::RepairStoreResponse> RepairStore(const store::Mirror& mirror,
                                                    const v1::RepairStoreRequest& request) {
  if (!request.dry_run()) UC_RETURN_IF_ERROR(mirror.Read(store::CheckMachinesReadFormat));
  v1::RepairStoreResponse response;
  for (const v1::UnreadableValue& value : mirror.Read(store::ListUnreadable)) {
    if (!request.keys().empty() && !absl::c_linear_search(request.keys(), value.key())) continue;
    *response.add_values() = value;
    if (request.dry_run()) continue;
    std::string key;
    UC_CHECK(absl::CUnescape(value.key(), &key));
    const store::Transaction write = mirror.Read([&](const store::ClusterView& view) {
      if (!view.unreadable.contains(key)) return store::Transaction();
      store::Transaction repair = store::MakeRepairTransaction(view, mirror.codec(), key);
      PauseIfStepsAreLost(view, mirror.codec(), key, repair);
      return repair;
    });
    if (!write.guards.empty()) UC_RETURN_IF_ERROR(mirror.Commit(write));
  }
  return response;
}

}  // namespace uc::membership

#include "machine/cluster/membership/epochs.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/membership/machine_list.h"

namespace uc::membership {
namespace {

template <typename Rows>
void Drop(v1::StoreCopy& copy, const std::string& prefix, const Rows& rows) {
  for (const auto& [id, row] : rows) copy.mutable_entries()->erase(prefix + id);
}

}  // namespace

void PauseRollout(const std::string& failure, v1::RolloutRecord& record) {
  v1::Outcome& outcome = *record.mutable_outcome();
  outcome.set_result(v1::Outcome::RESULT_PAUSED);
  outcome.set_revision(record.revision());
  outcome.set_failure(failure);
  outcome.set_standing(absl::StrCat("Revision ", record.revision(), " is not committed."));
  outcome.set_next(absl::StrCat("To go on: uc rollout resume ", record.project(),
                                "\nTo undo it: uc rollout cancel ", record.project(),
                                "\nOr deploy again: uc deploy"));
}

absl::StatusOr<Seed> FirstSeed(const v1::ClusterSettings& cluster, const v1::Machine& founder,
                               const store::Codec& codec, const std::string& epoch_id) {
  v1::StoreCopy copy;
  store::PutInCopy(copy, codec, store::keys::kSettings, cluster);
  return NextSeed(std::move(copy), {}, founder, codec, epoch_id);
}

absl::StatusOr<Seed> NextSeed(v1::StoreCopy copy, const std::set<std::string>& lost,
                              const v1::Machine& founder, const store::Codec& codec,
                              const std::string& epoch_id) {
  UC_ASSIGN_OR_RETURN(const store::ClusterView view, store::DecodeCopy(copy, codec));
  if (view.settings.rows.empty()) return absl::DataLossError("the copy of the store is empty");
  Seed seed = {.cluster = view.settings.Get("")};
  seed.cluster.mutable_epoch()->set_counter(seed.cluster.epoch().counter() + 1);
  seed.cluster.mutable_epoch()->set_id(epoch_id);
  store::PutInCopy(copy, codec, store::keys::kSettings, seed.cluster);
  Drop(copy, store::keys::kEtcdMembers, view.etcd_members.rows);
  Drop(copy, store::keys::kLive, view.live.rows);
  Drop(copy, store::keys::kLocks, view.locks.rows);
  Drop(copy, store::keys::kOneOffs, view.one_offs.rows);

  v1::Machine first =
      view.machines.rows.contains(founder.id()) ? view.machines.Get(founder.id()) : founder;
  UC_ASSIGN_OR_RETURN(*first.mutable_subnet(), ChooseSubnet(view, first));
  first.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
  store::PutInCopy(copy, codec, store::keys::kMachines + first.id(), first);
  seed.machines.emplace_back(first).set_voter(true);
  for (const auto& [id, row] : view.machines.rows) {
    if (id == first.id()) continue;
    v1::Machine machine = row.value;
    if (lost.contains(id)) {
      machine.set_membership(v1::Machine::MEMBERSHIP_EVICTED);
      // Only two facts of each status stay valid: the volumes that bind the replica to the machine,
      // and whether the replica is stopped.
      for (const auto& [key, status] : view.statuses.Under(id + "/")) {
        v1::ReplicaStatus rest;
        rest.set_name(status.value.name());
        rest.set_suspended(status.value.suspended());
        *rest.mutable_writable_volumes() = status.value.writable_volumes();
        store::PutInCopy(copy, codec, store::keys::kStatuses + key, rest);
      }
    }
    if (machine.name() == first.name()) {
      copy.mutable_entries()->erase(std::string(store::keys::kMachines + id));
    } else {
      store::PutInCopy(copy, codec, store::keys::kMachines + id,
                       seed.machines.emplace_back(machine));
    }
  }

  for (const auto& [id, row] : view.rollouts.rows) {
    // A rollout that has committed has only cleanup left, which is safe to continue.
    if (row.value.finished() || row.value.has_outcome()) continue;
    v1::RolloutRecord record = row.value;
    PauseRollout("the cluster's store was lost during the rollout", record);
    record.set_finished(true);
    store::PutInCopy(copy, codec, store::keys::kRollouts + id, record);
    seed.paused.push_back(record.project());
  }
  copy.clear_revision();
  seed.store = std::move(copy);
  return seed;
}

}  // namespace uc::membership

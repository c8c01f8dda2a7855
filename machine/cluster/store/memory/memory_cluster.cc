#include "machine/cluster/store/memory/memory_cluster.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace uc::store {

MemoryCluster::MemoryCluster(int machine_count)
    : database(MemoryDatabase()), mirror(Mirror::Open(*database, store, codec, kEpoch).value()) {
  v1::ClusterSettings settings;
  settings.set_network("10.210.0.0/16");
  settings.mutable_epoch()->set_counter(1);
  settings.mutable_epoch()->set_id(kEpoch);
  Transaction seed = {.puts = {codec.Put(keys::kSettings, settings)}};
  for (int n = 1; n <= machine_count; ++n) {
    v1::Machine machine;
    machine.set_name(absl::StrCat("m", n));
    machine.set_id("id-" + machine.name());
    machine.set_subnet(absl::StrCat("10.210.", n - 1, ".0/24"));
    machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    seed.puts.push_back(codec.Put(keys::kMachines + machine.id(), machine));
    v1::LeaseHolder holder;
    holder.set_format(Codec::kFormat);
    seed.puts.push_back(codec.Put(keys::kLive + machine.id(), holder));
  }
  UC_CHECK(store.Commit(seed).ok());
  mirror->Follow();
  UC_CHECK(mirror->Sync().ok());
}

void MemoryCluster::Delete(const std::string& key) const {
  UC_CHECK(mirror->Commit({.deletes = {{key}}}).ok());
}

std::unique_ptr<sqlite::Database> MemoryDatabase() {
  return sqlite::Database::Open(":memory:", sqlite::Database::Durability::kRelaxed).value();
}

}  // namespace uc::store

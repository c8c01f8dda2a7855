#include "tests/machine/store/fakes/fake_cluster.h"

#include "absl/strings/str_cat.h"

namespace uc::testing {

FakeCluster::FakeCluster(int machine_count)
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
    seed.puts.push_back(codec.Put(keys::kLive + machine.id(), v1::LeaseHolder()));
  }
  UC_CHECK(store.Commit(seed).ok());
  mirror->Follow();
  UC_CHECK(mirror->Sync().ok());
}

void FakeCluster::Put(const std::string& key, const google::protobuf::MessageLite& message) const {
  UC_CHECK(mirror->Commit({.puts = {codec.Put(key, message)}}).ok());
}

void FakeCluster::Delete(const std::string& key) const {
  UC_CHECK(mirror->Commit({.deletes = {{key}}}).ok());
}

ClusterView FakeCluster::View() const {
  return mirror->Read([](const ClusterView& view) { return view; });
}

bool FakeCluster::Reaches(const std::function<bool(const ClusterView&)>& condition) const {
  return mirror->Await(condition, absl::Seconds(30)).ok();
}

std::unique_ptr<Database> MemoryDatabase() {
  return Database::Open(":memory:", Database::Durability::kRelaxed).value();
}

}  // namespace uc::testing

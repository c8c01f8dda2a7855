#include "machine/server/control/listings.h"

#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(ListMachines, ShowsWhoseLossWouldBlockChanges) {
  // Each letter is a machine: V is a voter, and O is any other. A machine that is down is in lower
  // case.
  const std::vector<std::tuple<std::string, std::string, bool>> cases = {
      {"VO", "!.", true}, {"VVVO", "....", true}, {"VVvO", "!!..", true}, {"vO", "..", false}};
  for (const auto& [machines, critical, quorum] : cases) {
    store::ClusterView view = {.connected = true};
    std::vector<v1::MachineReply> pings;
    for (const char kind : machines) {
      const std::string id = std::to_string(pings.size());
      view.machines.rows[id].value.set_name(id);
      if (kind != 'O') view.etcd_members.rows[""].value.add_members()->set_machine_id(id);
      pings.emplace_back().set_machine_id(id);
      if (kind != 'v') pings.back().mutable_payload();
    }
    const v1::ListMachinesResponse response = control::ListMachines(view, pings);
    std::string flags;
    for (const auto& entry : response.machines()) flags += entry.critical() ? '!' : '.';
    EXPECT_EQ(flags, critical) << machines;
    EXPECT_EQ(response.quorum(), quorum) << machines;
  }
}

TEST(Listings, KeepToTheProjectAndCountOnlyWhatMachinesConfirm) {
  store::ClusterView view;
  rollout::ClusterSnapshot snapshot;
  for (const auto& [project, slot] : {std::pair("shop", 10), {"shop", 2}, {"shop2", 1}}) {
    const std::string name = std::string(project) + ".web." + std::to_string(slot);
    v1::Replica& replica = view.replicas.rows[name].value;
    replica.set_name(name);
    replica.set_project(project);
    replica.set_service("web");
    replica.set_slot(slot);
    replica.set_phase(v1::Replica::PHASE_ROUTED);
    view.statuses.rows[store::keys::StatusId(replica)].value.set_state(
        v1::ReplicaStatus::STATE_RUNNING);
  }
  snapshot.statuses["shop.web.2"].set_state(v1::ReplicaStatus::STATE_RUNNING);

  const v1::ListReplicasResponse replicas = control::ListReplicas(view, snapshot, "shop");
  ASSERT_EQ(replicas.replicas_size(), 2);
  EXPECT_EQ(replicas.replicas(0).replica().slot(), 2);
  EXPECT_EQ(replicas.replicas(1).status().state(), v1::ReplicaStatus::STATE_UNKNOWN);
  EXPECT_THAT(replicas.DebugString(), ::testing::HasSubstr("out of touch"));
  const v1::ListServicesResponse services = control::ListServices(view, snapshot, "shop");
  ASSERT_EQ(services.services_size(), 1);
  EXPECT_EQ(services.services(0).ready_replicas(), 1);
}

}  // namespace
}  // namespace uc::testing

#include "machine/traffic/build_routes.h"

#include "resolver/port_syntax.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using Status = v1::ReplicaStatus;

// One replica that serves.
struct Scene {
  Scene() {
    machine.set_id("m");
    machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    replica.set_name("r");
    replica.set_project("shop");
    replica.set_service("Web");
    replica.add_aliases("front");
    replica.set_machine_id("m");
    replica.set_phase(v1::Replica::PHASE_ROUTED);
    *replica.add_ports() = ParsePort("a.example.com:8000/http").value();
    status.set_state(Status::STATE_RUNNING);
    status.set_address("10.210.0.2");
  }

  ClusterView view;
  Sightings sightings;
  v1::Machine& machine = view.machines.rows["m"].value;
  v1::Replica& replica = view.replicas.rows["r"].value;
  Status& status = view.statuses.rows["m/r"].value;
};

TEST(BuildRoutes, SendsTrafficOnlyToRoutedReadyReplicasOfLivingMembers) {
  const std::vector<std::tuple<std::string, std::function<void(Scene&)>, size_t>> cases = {
      {"an ended lease alone", [](Scene&) {}, 1},
      {"starting", [](Scene& s) { s.replica.set_phase(v1::Replica::PHASE_STARTING); }, 0},
      {"draining", [](Scene& s) { s.replica.set_phase(v1::Replica::PHASE_DRAINING); }, 0},
      {"unhealthy", [](Scene& s) { s.status.set_state(Status::STATE_UNHEALTHY); }, 0},
      {"evicted", [](Scene& s) { s.machine.set_membership(v1::Machine::MEMBERSHIP_EVICTED); }, 0},
      {"dead", [](Scene& s) { s.sightings.dead = {"m"}; }, 0},
      {"not listed by its machine", [](Scene& s) { s.sightings.statuses["m"]; }, 0},
      {"not looked at yet",
       [](Scene& s) { (s.sightings.statuses["m"]["r"] = s.status).clear_state(); }, 1},
      {"seen, though not stored", [](Scene& s) { s.sightings.statuses["m"]["r"].Swap(&s.status); },
       1},
  };
  for (const auto& [name, change, count] : cases) {
    SCOPED_TRACE(name);
    Scene scene;
    change(scene);
    const RoutingTable table = BuildRoutes(scene.view, scene.sightings, "m");
    EXPECT_EQ(table.sites.at({false, 80, "a.example.com"}),
              std::vector<Backend>(count, {*Ipv4Address::Parse("10.210.0.2"), 8000}));
    EXPECT_EQ(table.names.at("shop").at("web").size(), count);
    EXPECT_EQ(table.names.at("shop").at("front").size(), count);
  }
}

}  // namespace
}  // namespace uc::testing

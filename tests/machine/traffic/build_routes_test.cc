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
    *replica.add_ports() = ParsePort("7000:8000/udp").value();
    status.set_address("10.210.0.2");
    view.projects.rows["shop"].value.mutable_services()->insert({"Web", 1});
    *spec.mutable_ports() = replica.ports();
    *spec.mutable_aliases() = replica.aliases();
  }

  // A copy of the replica, with no status.
  v1::Replica& Add(const std::string& name) {
    v1::Replica& copy = view.replicas.rows[name].value = replica;
    copy.set_name(name);
    return copy;
  }

  RoutingTable Build() const { return BuildRoutes(view, sightings, "m"); }

  ClusterView view;
  Sightings sightings;
  v1::Machine& machine = view.machines.rows["m"].value;
  v1::Replica& replica = view.replicas.rows["r"].value;
  v1::ServiceSpec& spec = view.specs.rows[keys::SpecId("shop", 1, "Web")].value;
  Status& status = view.statuses.rows["m/r"].value;
};

TEST(BuildRoutes, SendsTrafficOnlyToRoutedReadyReplicasOfLivingMembers) {
  const std::vector<std::tuple<std::string, std::function<void(Scene&)>, size_t>> cases = {
      {"an ended lease alone", [](Scene&) {}, 1},
      {"starting", [](Scene& s) { s.replica.set_phase(v1::Replica::PHASE_STARTING); }, 0},
      {"draining", [](Scene& s) { s.replica.set_phase(v1::Replica::PHASE_DRAINING); }, 0},
      {"leaving", [](Scene& s) { s.replica.set_phase(v1::Replica::PHASE_LEAVING); }, 0},
      {"a job", [](Scene& s) { s.replica.set_role(v1::Replica::ROLE_JOB); }, 0},
      {"draining, beside a routed one that is not ready",
       [](Scene& s) {
         s.Add("new");
         s.replica.set_phase(v1::Replica::PHASE_DRAINING);
       },
       1},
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
    const RoutingTable table = scene.Build();
    EXPECT_EQ(table.ports.at({true, 7000}).size(), count);
    EXPECT_EQ(table.sites.at({false, 80, "a.example.com"}),
              std::vector<Backend>(count, {*Ipv4Address::Parse("10.210.0.2"), 8000}));
    EXPECT_EQ(table.names.at("shop").at("web").size(), count);
    EXPECT_EQ(table.names.at("shop").at("front").size(), count);
  }
}

TEST(BuildRoutes, ADrainingReplicaGetsNothingOnceARoutedOneIsReady) {
  Scene scene;
  scene.Add("new");
  (scene.view.statuses.rows["m/new"].value = scene.status).set_address("10.210.0.3");
  scene.replica.set_phase(v1::Replica::PHASE_DRAINING);
  const RoutingTable table = scene.Build();
  const Backend fresh = {*Ipv4Address::Parse("10.210.0.3"), 8000};
  EXPECT_EQ(table.ports.at({true, 7000}), std::vector{fresh});
  EXPECT_EQ(table.local_projects.size(), 2);
}

TEST(BuildRoutes, Port80IsCaddysDefaultRouteWhereThereIsOne) {
  Scene scene;
  *scene.replica.add_ports() = ParsePort("80:8000").value();
  EXPECT_EQ(scene.Build().ports.at({false, 80}).size(), 1);
  scene.machine.set_ingress(true);
  EXPECT_FALSE(scene.Build().ports.contains({false, 80}));
  EXPECT_EQ(scene.Build().sites.at({false, 80, ""}).size(), 1);
}

TEST(BuildRoutes, AHostPortTakesOverOnceThePortOfTheClusterHasNoReplica) {
  Scene scene;
  *scene.Add("new").mutable_ports(1) = ParsePort("127.0.0.1:7000:8000/udp@host").value();
  EXPECT_EQ(scene.Build().ports.at({true, 7000}).size(), 1);
  scene.replica.set_phase(v1::Replica::PHASE_RETIRED);
  EXPECT_TRUE(scene.Build().ports.empty());
}

TEST(BuildRoutes, AReplicaKeepsItsOldNetworksUntilTheCommit) {
  Scene scene;
  const Ipv4Address address = *Ipv4Address::Parse("10.210.0.2");
  scene.replica.add_networks("shop_back");
  EXPECT_EQ(scene.Build().networks.at(address), (Networks{"*", "shop_back", "shop_default"}));
  scene.spec.add_networks("shop_back");
  EXPECT_EQ(scene.Build().networks.at(address), Networks{"shop_back"});
  scene.replica.add_networks("blog_default");
  EXPECT_EQ(scene.Build().networks.at(address), (Networks{"blog_default", "shop_back"}));
}

TEST(BuildRoutes, TheHostsNetworkStandsForAProjectOnlyWhileItHasNoOther) {
  Scene scene;
  const Ipv4Address host = *Ipv4Address::Parse("10.210.0.1");
  scene.machine.set_subnet("10.210.0.0/24");
  scene.status.set_address(host.ToString());
  EXPECT_EQ(scene.Build().local_projects.at(host), "shop");
  EXPECT_EQ(scene.Build().sites.begin()->second.at(0).address, host);
  EXPECT_TRUE(scene.Build().networks.empty());
  scene.Add("other").set_project("blog");
  scene.view.statuses.rows["m/other"].value = scene.status;
  EXPECT_EQ(scene.Build().local_projects.at(host), "");
}

TEST(BuildRoutes, TheSnippetInForceIsTheNewestRoutedOneAndItsSitesHaveNoOtherWayIn) {
  Scene scene;
  scene.replica.mutable_ports(0)->set_mode(v1::PortSpec::MODE_SNIPPET);
  *scene.spec.mutable_ports() = scene.replica.ports();
  scene.spec.set_caddyfile("old");
  (scene.view.specs.rows[keys::SpecId("shop", 2, "Web")].value = scene.spec).set_caddyfile("new");
  v1::Replica& next = scene.Add("next");
  next.set_snippet_revision(2);
  EXPECT_EQ(scene.Build().snippets.at(0).text, "new");
  EXPECT_TRUE(scene.Build().sites.begin()->second.empty());
  next.set_phase(v1::Replica::PHASE_STARTING);
  EXPECT_EQ(scene.Build().snippets.at(0).text, "old");

  // Another service takes the site over.
  scene.view.specs.rows[keys::SpecId("shop", 2, "renamed")].value = scene.spec;
  next.set_service("renamed");
  next.set_phase(v1::Replica::PHASE_ROUTED);
  ASSERT_EQ(scene.Build().snippets.size(), 1);
  EXPECT_EQ(scene.Build().snippets[0].service, "renamed");
}

TEST(BuildRoutes, ADrainingReplicaKeepsASnippetsPortOnlyIfNoRoutedOneHasIt) {
  Scene scene;
  scene.replica.mutable_ports(0)->set_mode(v1::PortSpec::MODE_SNIPPET);
  v1::Replica& next = scene.Add("new");
  (scene.view.statuses.rows["m/new"].value = scene.status).set_address("10.210.0.3");
  scene.replica.set_phase(v1::Replica::PHASE_DRAINING);
  const Ipv4Address old = *Ipv4Address::Parse("10.210.0.2");
  const Ipv4Address fresh = *Ipv4Address::Parse("10.210.0.3");
  const auto backends = [&] { return scene.Build().snippet_backends.at({"shop", "front"}); };
  EXPECT_EQ(backends(), (std::vector<Backend>{{fresh, 8000}}));
  next.mutable_ports(0)->set_container_port(9000);
  EXPECT_EQ(backends(), (std::vector<Backend>{{old, 8000}, {fresh, 9000}}));
}

TEST(RoutesStamp, ChangesWithWhatTheRoutesAreMadeFromAndNothingElse) {
  const std::vector<std::pair<std::function<void(Scene&)>, bool>> cases = {
      {[](Scene& s) { s.view.progress.rows["step"].mod_revision = s.view.revision = 9; }, false},
      {[](Scene& s) { s.view.replicas.rows["r"].mod_revision = 9; }, true},
      {[](Scene& s) { s.view.statuses.rows.clear(); }, true},
      {[](Scene& s) { s.sightings.dead = {"m"}; }, true},
      {[](Scene& s) { s.sightings.statuses["m"]["r"].set_state(Status::STATE_STOPPED); }, true}};
  for (const auto& [change, matters] : cases) {
    Scene scene;
    scene.sightings.statuses["m"]["r"] = scene.status;
    const std::string before = RoutesStamp(scene.view, scene.sightings);
    change(scene);
    EXPECT_EQ(RoutesStamp(scene.view, scene.sightings) != before, matters);
  }
}

}  // namespace
}  // namespace uc::testing

#include "machine/ingress/router/build_routes.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "resolver/port_syntax.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using Status = v1::ReplicaStatus;

// A cluster with one replica that serves traffic.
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

  // Adds a copy of the replica, with no status.
  v1::Replica& Add(const std::string& name) {
    v1::Replica& copy = view.replicas.rows[name].value = replica;
    copy.set_name(name);
    return copy;
  }

  routes::RoutingTable Build() const { return router::BuildRoutes(view, observed, "m"); }

  store::ClusterView view;
  router::ObservedStatuses observed;
  v1::Machine& machine = view.machines.rows["m"].value;
  v1::Replica& replica = view.replicas.rows["r"].value;
  v1::ServiceSpec& spec = view.specs.rows[store::keys::SpecId("shop", 1, "Web")].value;
  Status& status = view.statuses.rows["m/r"].value;
};

routes::RoutingTable::Pool PoolOf(const routes::RoutingTable& table, const std::string& hostname,
                                  const std::string& path = "") {
  return table.pools.at(table.http_routes.at({{false, 80, hostname}, path}).pool);
}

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
      {"dead", [](Scene& s) { s.observed.dead = {"m"}; }, 0},
      {"not listed by its machine", [](Scene& s) { s.observed.statuses["m"]; }, 0},
      {"not looked at yet",
       [](Scene& s) { (s.observed.statuses["m"]["r"] = s.status).clear_state(); }, 1},
      {"seen, though not stored", [](Scene& s) { s.observed.statuses["m"]["r"].Swap(&s.status); },
       1},
  };
  for (const auto& [name, change, count] : cases) {
    SCOPED_TRACE(name);
    Scene scene;
    change(scene);
    const routes::RoutingTable table = scene.Build();
    EXPECT_EQ(table.ports.at({true, 7000}).size(), count);
    EXPECT_EQ(PoolOf(table, "a.example.com").replicas,
              std::vector(count, *Ipv4Address::Parse("10.210.0.2")));
    EXPECT_EQ(table.names.at("shop").at("web").size(), count);
    EXPECT_EQ(table.names.at("shop").at("front").size(), count);
  }
}

TEST(BuildRoutes, ADrainingReplicaGetsNothingOnceARoutedOneIsReady) {
  Scene scene;
  scene.Add("new");
  (scene.view.statuses.rows["m/new"].value = scene.status).set_address("10.210.0.3");
  scene.replica.set_phase(v1::Replica::PHASE_DRAINING);
  const routes::RoutingTable table = scene.Build();
  const routes::Backend fresh = {*Ipv4Address::Parse("10.210.0.3"), 8000};
  EXPECT_EQ(table.ports.at({true, 7000}), std::vector{fresh});
  EXPECT_EQ(table.local_projects.size(), 2);
}

TEST(BuildRoutes, Ports80And443GetWhatNoSiteClaimsWhereThereIsAnIngress) {
  Scene scene;
  *scene.replica.add_ports() = ParsePort("80:8000").value();
  *scene.replica.add_ports() = ParsePort("443:8443").value();
  EXPECT_EQ(scene.Build().ports.at({false, 80}).size(), 1);
  const std::vector<routes::Backend> backends = scene.Build().ports.at({false, 443});
  scene.machine.set_ingress(true);
  EXPECT_FALSE(scene.Build().ports.contains({false, 80}));
  EXPECT_FALSE(scene.Build().ports.contains({false, 443}));
  EXPECT_EQ(PoolOf(scene.Build(), "").replicas.size(), 1);
  EXPECT_EQ(scene.Build().own_tls_proxy, backends);
}

TEST(BuildRoutes, ARouteLeadsToThePortThatMostServingReplicasHave) {
  Scene scene;
  const auto add_new = [&](const std::string& name, const char* address) {
    v1::Replica& replica = scene.Add(name);
    replica.set_revision(2);
    replica.mutable_ports(0)->set_container_port(9000);
    (scene.view.statuses.rows["m/" + name].value = scene.status).set_address(address);
    return &replica;
  };
  v1::Replica* next = add_new("next", "10.210.0.3");
  next->set_phase(v1::Replica::PHASE_STARTING);
  EXPECT_EQ(PoolOf(scene.Build(), "a.example.com").port, 8000);
  next->set_phase(v1::Replica::PHASE_ROUTED);
  EXPECT_EQ(PoolOf(scene.Build(), "a.example.com").port, 9000);
  scene.Add("old");
  (scene.view.statuses.rows["m/old"].value = scene.status).set_address("10.210.0.4");
  EXPECT_EQ(PoolOf(scene.Build(), "a.example.com").replicas.size(), 2);
}

TEST(BuildRoutes, ARestrictionAppliesFromTheFirstNewReplicaAndEndsAtTheCommit) {
  Scene scene;
  const auto allowed = [&] { return PoolOf(scene.Build(), "a.example.com").policy.allow.size(); };
  scene.view.specs.rows[store::keys::SpecId("shop", 2, "Web")].value.mutable_http()->add_allow(
      "::1");
  v1::Replica& next = scene.Add("next");
  next.set_snippet_revision(2);
  next.set_phase(v1::Replica::PHASE_STARTING);
  EXPECT_EQ(allowed(), 0);
  next.set_phase(v1::Replica::PHASE_ROUTED);
  EXPECT_EQ(allowed(), 1);
  next.clear_snippet_revision();
  scene.spec.mutable_http()->add_allow("::1");
  EXPECT_EQ(allowed(), 1);
}

TEST(BuildRoutes, RequestsAreHeldOnlyWhileUcIsBringingAReplicaBack) {
  const auto replace = [](Scene& s) -> v1::RolloutRecord& {
    s.replica.set_phase(v1::Replica::PHASE_RETIRED);
    v1::RolloutRecord& rollout = s.view.rollouts.rows[store::keys::RevisionId("shop", 2)].value;
    rollout.add_services("Web");
    rollout.mutable_target()->mutable_services()->insert({"Web", 2});
    return rollout;
  };
  const auto restart = [](Scene& s, int times) {
    s.status.set_state(Status::STATE_RESTARTING);
    for (int i = 0; i < times; ++i) s.status.add_restarted_at()->set_seconds(i);
  };
  const std::vector<std::tuple<std::string, std::function<void(Scene&)>, bool>> cases = {
      {"serving", [](Scene&) {}, false},
      {"being replaced", replace, true},
      {"after a paused rollout", [&](Scene& s) { replace(s).set_finished(true); }, false},
      {"being removed", [&](Scene& s) { replace(s).clear_target(); }, false},
      {"its removal being undone",
       [&](Scene& s) {
         replace(s).clear_target();
         s.view.rollouts.rows.begin()->second.value.set_undo(true);
       },
       true},
      {"never committed",
       [&](Scene& s) {
         replace(s);
         s.replica.set_phase(v1::Replica::PHASE_STARTING);
         s.view.projects.rows.clear();
       },
       false},
      {"crashed", [&](Scene& s) { restart(s, 2); }, true},
      {"crash-looping", [&](Scene& s) { restart(s, 3); }, false},
      {"crashed on a dead machine",
       [&](Scene& s) {
         restart(s, 0);
         s.observed.dead = {"m"};
       },
       false},
      {"stopped", [](Scene& s) { s.status.set_state(Status::STATE_STOPPED); }, false},
      {"stopped for a restart or a move",
       [](Scene& s) {
         s.status.set_state(Status::STATE_STOPPED);
         s.status.set_resumes(true);
       },
       true},
      {"unhealthy", [](Scene& s) { s.status.set_state(Status::STATE_UNHEALTHY); }, false},
  };
  for (const auto& [name, change, held] : cases) {
    Scene scene;
    change(scene);
    EXPECT_EQ(PoolOf(scene.Build(), "a.example.com").hold, absl::Seconds(held ? 30 : 0)) << name;
  }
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
  EXPECT_EQ(scene.Build().networks.at(address), (routes::Networks{"shop_back", "shop_default"}));
  scene.spec.add_networks("shop_back");
  EXPECT_EQ(scene.Build().networks.at(address), routes::Networks{"shop_back"});
  scene.replica.add_networks("blog_default");
  EXPECT_EQ(scene.Build().networks.at(address), (routes::Networks{"blog_default", "shop_back"}));
}

TEST(BuildRoutes, AReplicaIsInternalOnceItsCommittedSpecIsToo) {
  Scene scene;
  scene.replica.set_internal(true);
  EXPECT_TRUE(scene.Build().internal.empty());
  scene.spec.set_internal(true);
  EXPECT_TRUE(scene.Build().internal.contains(*Ipv4Address::Parse("10.210.0.2")));
}

TEST(BuildRoutes, TheHostAddressMapsToAProjectOnlyIfNoOtherSharesIt) {
  Scene scene;
  const Ipv4Address host = *Ipv4Address::Parse("10.210.0.1");
  scene.machine.set_subnet("10.210.0.0/24");
  scene.status.set_address(host.ToString());
  EXPECT_EQ(scene.Build().local_projects.at(host), "shop");
  EXPECT_EQ(PoolOf(scene.Build(), "a.example.com").replicas.at(0), host);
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
  (scene.view.specs.rows[store::keys::SpecId("shop", 2, "Web")].value = scene.spec)
      .set_caddyfile("new");
  v1::Replica& next = scene.Add("next");
  next.set_snippet_revision(2);
  EXPECT_EQ(scene.Build().snippets.at(0).text, "new");
  EXPECT_EQ(PoolOf(scene.Build(), "a.example.com").port, 0);
  next.set_phase(v1::Replica::PHASE_STARTING);
  EXPECT_EQ(scene.Build().snippets.at(0).text, "old");

  // Another service takes the site over.
  scene.view.specs.rows[store::keys::SpecId("shop", 2, "renamed")].value = scene.spec;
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
  EXPECT_EQ(backends(), (std::vector<routes::Backend>{{fresh, 8000}}));
  next.mutable_ports(0)->set_container_port(9000);
  EXPECT_EQ(backends(), (std::vector<routes::Backend>{{old, 8000}, {fresh, 9000}}));
}

// A scene whose service has an address.
struct AddressedScene : Scene {
  static constexpr Ipv4Address kService = {0xf0000001};
  static constexpr Ipv4Address kFirst = {0x0ad20002};
  static constexpr Ipv4Address kSecond = {0x0ad20003};

  AddressedScene() { view.service_addresses.rows["shop/Web"].value.set_address("240.0.0.1"); }

  routes::Balancer Balancer() const { return Build().balancers.at(kService); }
  routes::NamedService Named() const { return Build().named_services.at({"shop", "front"}).at(0); }
};

TEST(BuildRoutes, AnAddressLeadsToStartingReplicasWhileNoneIsReady) {
  EXPECT_TRUE(Scene().Build().named_services.empty());
  AddressedScene scene;
  const routes::Balancer starting = {{scene.kFirst}, true};
  EXPECT_EQ(scene.Balancer(), routes::Balancer{{scene.kFirst}});
  scene.status.set_state(Status::STATE_STARTING);
  EXPECT_EQ(scene.Named().addresses, std::vector{scene.kService});
  EXPECT_EQ(scene.Balancer(), routes::Balancer{.hold = true});
  scene.status.set_awaits_calls(true);
  EXPECT_EQ(scene.Balancer(), starting);
  scene.status.set_state(Status::STATE_UNHEALTHY);
  EXPECT_EQ(scene.Balancer(), starting);
  scene.status.clear_awaits_calls();
  EXPECT_EQ(scene.Balancer(), routes::Balancer());
  scene.status.set_state(Status::STATE_STARTING);
  scene.replica.set_phase(v1::Replica::PHASE_STARTING);
  scene.view.projects.rows.clear();
  EXPECT_EQ(scene.Balancer(), starting) << "a new service holds nothing";
}

TEST(BuildRoutes, AnAliasHoldsOnTheNetworksThatListIt) {
  AddressedScene scene;
  for (const char* network : {"back", "edge"}) scene.spec.add_networks(network);
  *scene.replica.mutable_networks() = scene.spec.networks();
  EXPECT_FALSE(scene.Named().shared);
  EXPECT_EQ(scene.Named().networks, (routes::Networks{"back", "edge"}));
  (*scene.spec.mutable_attachments())["back"].add_aliases("Front");
  EXPECT_TRUE(scene.Named().shared);
  EXPECT_EQ(scene.Named().networks, routes::Networks{"back"});
  const routes::NamedService own = scene.Build().named_services.at({"shop", "web"}).at(0);
  EXPECT_TRUE(own.shared);
  EXPECT_EQ(own.networks, (routes::Networks{"back", "edge"}));
}

TEST(BuildRoutes, ANewServiceHasItsNamesAndAddressesBeforeItsFirstReplica) {
  AddressedScene scene;
  const Ipv4Address address = {0xf0000002};
  scene.view.service_addresses.rows["shop/db"].value.set_address(address.ToString());
  v1::ServiceSpec& db = scene.view.specs.rows[store::keys::SpecId("shop", 2, "db")].value;
  (*db.mutable_attachments())["shop_default"].set_ipv4_address("0.0.0.53");
  v1::RolloutRecord& rollout = scene.view.rollouts.rows[store::keys::RevisionId("shop", 2)].value;
  rollout.set_project("shop");
  rollout.add_services("db");
  (*rollout.mutable_target()->mutable_services())["db"] = 2;
  EXPECT_EQ(scene.Build().named_services.at({"shop", "db"}).at(0).addresses, std::vector{address});
  EXPECT_EQ(scene.Build().balancers.at(address).fixed_addresses.at({53}), std::set{scene.kFirst});
  rollout.set_finished(true);
  EXPECT_EQ(scene.Build().Find("shop", "db"), nullptr);
  rollout.mutable_outcome()->set_result(v1::Outcome::RESULT_PAUSED);
  EXPECT_NE(scene.Build().Find("shop", "db"), nullptr);
}

TEST(FixedAddresses, LeadToTheServiceOnTheCallersNetwork) {
  const Ipv4Address fixed = {53};
  const auto claim = [&](const char* network, const char* project, uint32_t service,
                         bool served = true, bool pending = false) {
    return router::FixedAddress{fixed, network, project, {service}, served, pending};
  };
  const std::vector<std::tuple<std::string, std::vector<router::FixedAddress>, uint32_t>> cases = {
      {"another network", {claim("elsewhere", "shop", 1)}, 0},
      {"a shared network", {claim("edge", "blog", 1)}, 1},
      {"the own project", {claim("edge", "blog", 1), claim("own", "shop", 2, false)}, 2},
      {"two other projects", {claim("edge", "blog", 1), claim("own", "wiki", 2)}, 0},
      {"about to move", {claim("own", "shop", 1), claim("own", "shop", 2, false, true)}, 1},
      {"moved", {claim("own", "shop", 1), claim("own", "shop", 2, true, true)}, 2},
  };
  for (const auto& [name, claims, expected] : cases) {
    routes::RoutingTable table = {.local_projects = {{{7}, "shop"}}};
    table.networks[{7}] = {"own", "edge"};
    router::AddFixedAddresses(claims, table);
    decltype(table.balancers) wanted;
    if (expected != 0) wanted[{expected}].fixed_addresses[fixed] = {{7}};
    EXPECT_TRUE(table.balancers == wanted) << name;
  }
}

TEST(BuildRoutes, AnAddressHoldsCallersForARestartButNotForAStop) {
  AddressedScene scene;
  scene.status.set_state(Status::STATE_STOPPED);
  scene.status.set_suspended(true);
  EXPECT_EQ(scene.Balancer(), routes::Balancer());
  scene.status.set_resumes(true);
  EXPECT_EQ(scene.Balancer(), routes::Balancer{.hold = true});
}

TEST(BuildRoutes, ANameGivesTheReplicasUnderDnsrrAndIsOpenOnTheHostsNetwork) {
  AddressedScene scene;
  EXPECT_EQ(scene.Named().networks, routes::Networks{"shop_default"});
  scene.spec.set_endpoint_mode(v1::ServiceSpec::ENDPOINT_MODE_DNSRR);
  scene.spec.mutable_container()->set_network_mode("host");
  EXPECT_EQ(scene.Named().addresses, std::vector{scene.kFirst});
  EXPECT_TRUE(scene.Named().networks.empty());
}

TEST(BuildRoutes, ReplicasAreOfOneReleaseIfTheirContainersAreAlike) {
  using Replicas = std::vector<routes::NamedService::Replica>;
  AddressedScene scene;
  scene.replica.set_revision(1);
  scene.Add("new").set_revision(2);
  (scene.view.statuses.rows["m/new"].value = scene.status).set_address("10.210.0.3");
  v1::ServiceSpec& next = scene.view.specs.rows[store::keys::SpecId("shop", 2, "Web")].value;
  EXPECT_EQ(scene.Named().replicas, (Replicas{{1, scene.kFirst}, {1, scene.kSecond}}));
  next.mutable_container()->set_image("web:2");
  EXPECT_EQ(scene.Named().replicas, (Replicas{{1, scene.kFirst}, {2, scene.kSecond}}));
}

TEST(BuildRoutes, AReplicaHasTheNamesOfItsContainerEvenBeforeItIsReady) {
  AddressedScene scene;
  const auto addresses = [&](const std::string& name) {
    const routes::RoutingTable table = scene.Build();
    const auto* entries = table.named_services.Find({"shop", name});
    return entries == nullptr ? std::vector<Ipv4Address>() : entries->at(0).addresses;
  };
  scene.replica.set_slot(1);
  scene.status.set_state(Status::STATE_STARTING);
  scene.status.set_container_id("0123456789abcdef");
  EXPECT_EQ(addresses("0123456789ab"), std::vector{scene.kFirst});
  EXPECT_TRUE(addresses("shop-web-1").empty());
  scene.Add("second").set_slot(2);
  scene.view.statuses.rows["m/second"].value.set_address("10.210.0.3");
  EXPECT_EQ(addresses("shop-web-1"), std::vector{scene.kFirst});
  EXPECT_EQ(addresses("shop-web-2"), std::vector{scene.kSecond});
  EXPECT_EQ(scene.Build().named_services.at({"shop", "shop-web-2"}).at(0).networks,
            routes::Networks{"shop_default"});
}

// Makes random changes to a small cluster, in everything that routes depend on.
class Churn {
 public:
  explicit Churn(unsigned seed) : random_(seed) {}

  // Makes one change. Returns the changed key, or an empty string if an observed status changed.
  std::string Step() {
    const std::string machine = Pick({"m", "n"});
    const std::string name = Pick({"a", "b", "c", "d", "e"});
    const std::string project = Pick({"shop", "blog"});
    switch (random_() % 13) {
      case 0:
        return store::keys::kMachines + Write(view.machines, machine, AnyMachine(machine));
      case 1:
        return store::keys::kProjects + Write(view.projects, project, AnyProject());
      case 2:
        return store::keys::kSpecs +
               Write(view.specs, store::keys::SpecId(project, 1 + random_() % 2, AnyService()),
                     AnySpec());
      case 3:
        return store::keys::kOneOffs + Write(view.one_offs, absl::StrCat(machine, "/o", name),
                                             AnyReplica("o" + name, project, machine));
      case 4:
      case 5:
        return store::keys::kReplicas +
               Write(view.replicas, name, AnyReplica(name, project, machine));
      case 6:
        ChangeObserved(machine, name);
        return "";
      case 7:
        return store::keys::kRollouts + Write(view.rollouts,
                                              store::keys::RevisionId(project, 1 + random_() % 2),
                                              AnyRollout(project));
      case 8:
        return store::keys::kMaintenancePages +
               Write(view.maintenance_pages, project + "/" + AnyService(), v1::MaintenancePage());
      case 9:
        return store::keys::kServiceAddresses + Write(view.service_addresses,
                                                      absl::StrCat(project, "/", AnyService()),
                                                      AnyServiceAddress());
      default:
        return store::keys::kStatuses + Write(view.statuses,
                                              absl::StrCat(machine, Pick({"/", "/", "/o"}), name),
                                              AnyStatus());
    }
  }

  store::ClusterView view;
  router::ObservedStatuses observed;

 private:
  bool OneIn(unsigned count) { return random_() % count == 0; }
  std::string Pick(const std::vector<std::string>& texts) {
    return texts[random_() % texts.size()];
  }
  std::string AnyService() { return Pick({"web", "db"}); }

  template <typename Message>
  std::string Write(store::Table<Message>& table, const std::string& id, const Message& value) {
    table.rows[id].value = value;
    if (OneIn(5)) table.rows.erase(id);
    return id;
  }

  template <typename Holder>
  Holder WithAnyRoutes() {
    Holder holder;
    *holder.add_ports() = ParsePort(Pick({"a.test:8000/http", "b.test:8000/https", "80:8000",
                                          "7000:8000/udp", "7000:8000/udp@host"}))
                              .value();
    if (IsHttp(holder.ports(0)) && OneIn(3))
      holder.mutable_ports(0)->set_mode(v1::PortSpec::MODE_SNIPPET);
    if (OneIn(2)) holder.add_aliases(AnyService());
    if (OneIn(2)) holder.add_networks(Pick({"front", "back"}));
    if (OneIn(3)) (*holder.mutable_attachments())["front"].set_ipv4_address("10.77.0.2");
    if (OneIn(3)) (*holder.mutable_attachments())["back"].add_aliases(AnyService());
    return holder;
  }

  v1::Machine AnyMachine(const std::string& id) {
    v1::Machine machine;
    machine.set_id(id);
    machine.set_name(Pick({"one", "two"}));
    machine.set_subnet("10.210.0.0/24");
    machine.set_ingress(OneIn(2));
    if (!OneIn(5)) machine.set_membership(v1::Machine::MEMBERSHIP_ACTIVE);
    return machine;
  }

  v1::ProjectRecord AnyProject() {
    v1::ProjectRecord record;
    for (int i = 0; i < 2; ++i) (*record.mutable_services())[AnyService()] = 1 + random_() % 2;
    return record;
  }

  v1::RolloutRecord AnyRollout(const std::string& project) {
    v1::RolloutRecord record;
    record.set_project(project);
    record.add_services(AnyService());
    *record.mutable_target() = AnyProject();
    record.set_finished(OneIn(3));
    return record;
  }

  v1::ServiceSpec AnySpec() {
    auto spec = WithAnyRoutes<v1::ServiceSpec>();
    spec.set_caddyfile(Pick({"", "", "old", "new"}));
    if (OneIn(2)) spec.mutable_container()->add_dns("192.0.2.1");
    return spec;
  }

  v1::Replica AnyReplica(const std::string& name, const std::string& project,
                         const std::string& machine) {
    auto replica = WithAnyRoutes<v1::Replica>();
    replica.set_name(name);
    replica.set_project(project);
    replica.set_service(AnyService());
    replica.set_machine_id(machine);
    replica.set_revision(1 + random_() % 2);
    replica.set_slot(1 + random_() % 2);
    replica.set_snippet_revision(random_() % 3);
    replica.set_phase(OneIn(2) ? v1::Replica::PHASE_ROUTED
                               : static_cast<v1::Replica::Phase>(1 + random_() % 5));
    return replica;
  }

  v1::ServiceAddress AnyServiceAddress() {
    v1::ServiceAddress row;
    row.set_address(absl::StrCat("240.0.0.", 1 + random_() % 5));
    return row;
  }

  Status AnyStatus() {
    Status status;
    status.set_address(absl::StrCat("10.210.0.", 1 + random_() % 5));
    if (!OneIn(4)) status.set_state(Status::STATE_RUNNING);
    status.set_resumes(OneIn(4));
    status.set_container_id(Pick({"", "aaaaaaaaaaaa", "bbbbbbbbbbbb"}));
    return status;
  }

  void ChangeObserved(const std::string& machine, const std::string& name) {
    observed.statuses[machine][name] = AnyStatus();
    if (OneIn(4)) observed.statuses[machine].erase(name);
    if (OneIn(2)) observed.statuses.erase(machine);
    observed.dead.erase(machine);
    if (OneIn(4)) observed.dead.insert(machine);
  }

  std::mt19937 random_;
};

TEST(RouteBuilder, FollowsAnyChangesToTheTableThatAFreshBuildGives) {
  int with_backends = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    Churn churn(seed);
    router::RouteBuilder builder("m");
    auto routes = builder.Build(churn.view, std::nullopt, churn.observed);
    for (unsigned step = 0; step < 200; ++step) {
      std::vector<std::string> changed(1 + step % 3);
      for (std::string& key : changed) key = churn.Step();
      store::ChangedKeys changed_keys;
      if (step % 50 != 49) changed_keys.emplace(changed.begin(), changed.end());
      if (auto built = builder.Build(churn.view, changed_keys, churn.observed)) routes = built;
      ASSERT_TRUE(*routes == router::BuildRoutes(churn.view, churn.observed, "m"))
          << "seed " << seed << ", step " << step;
      for (const auto& [key, pool] : routes->pools) with_backends += pool.replicas.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(with_backends, 200);
}

TEST(RouteBuilder, BuildsNothingForAChangeThatRoutesAreNotMadeFrom) {
  const Scene scene;
  router::RouteBuilder builder("m");
  const auto build = [&](const store::ChangedKeys& changed) {
    return builder.Build(scene.view, changed, scene.observed);
  };
  EXPECT_NE(build(std::nullopt), nullptr);
  EXPECT_EQ(build(std::vector<absl::string_view>{"progress/shop/1/1"}), nullptr);
  EXPECT_NE(build(std::vector<absl::string_view>{"ingress/settings"}), nullptr);
}

}  // namespace
}  // namespace uc::testing

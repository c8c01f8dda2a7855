#include "absl/strings/escaping.h"
#include "machine/cluster/membership/backup.h"
#include "machine/cluster/membership/machine_list.h"
#include "machine/cluster/membership/machine_options.h"
#include "machine/cluster/membership/store_repair.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;

v1::AdmitRequest AdmitRequestFor(const std::string& name, char digit) {
  v1::AdmitRequest request;
  request.mutable_candidate()->set_name(name);
  request.mutable_candidate()->set_id(std::string(32, digit));
  request.mutable_candidate()->set_wireguard_public_key(absl::Base64Escape(std::string(32, digit)));
  return request;
}

TEST(MachineOptions, EndpointsAreAddressesWithOptionalPorts) {
  const std::map<std::string, std::string> cases = {{"192.0.2.1", "192.0.2.1:7"},
                                                    {"192.0.2.1:9", "192.0.2.1:9"},
                                                    {"2001:DB8:0::1", "[2001:db8::1]:7"},
                                                    {"[2001:db8::1]:9", "[2001:db8::1]:9"},
                                                    {"[192.0.2.1]:9", ""},
                                                    {"192.0.2.1:0", ""},
                                                    {"192.0.2.1:65536", ""},
                                                    {"host:9", ""},
                                                    {":9", ""},
                                                    {"[]:9", ""},
                                                    {"", ""}};
  for (const auto& [text, endpoint] : cases)
    EXPECT_EQ(membership::ParseEndpoint(text, 7).value_or(""), endpoint) << text;
}

TEST(MachineOptions, DefaultsComeFromTheHost) {
  const membership::Host host = {
      .name = "Web_1.example.com",
      .addresses = {"10.0.0.5"},
      .public_address = "192.0.2.1",
      .mtu = 1400,
      .routed_networks = {*Ipv4Prefix::Parse("10.0.0.0/8"), *Ipv4Prefix::Parse("10.9.1.0/24")}};
  ASSERT_OK_AND_ASSIGN(const membership::Candidate candidate,
                       membership::MakeCandidate({}, {}, host));
  EXPECT_EQ(candidate.machine.name(), "web-1");
  EXPECT_EQ(candidate.wireguard_mtu, 1320);
  EXPECT_THAT(candidate.machine.wireguard_endpoints(),
              ::testing::ElementsAre("10.0.0.5:51820", "192.0.2.1:51820"));
  EXPECT_EQ(membership::ChooseNetwork("", host).value().ToString(), "10.210.0.0/16");
  EXPECT_THAT(membership::ChooseNetwork("10.9.0.0/16", host).status(),
              StatusIs(Code::kFailedPrecondition, "10.9.1.0/24"));
  EXPECT_THAT(membership::ChooseNetwork("240.0.0.0/8", host).status(),
              StatusIs(Code::kInvalidArgument, "overlaps 240.0.0.0/12"));
  EXPECT_THAT(membership::ChooseNetwork("10.8.0.0/24", host).status(),
              StatusIs(Code::kInvalidArgument, "--network"));
}

TEST(MachineList, GivesEachMachineItsOwnNameAndSubnetHoweverOftenItAsks) {
  const FakeCluster cluster(2);
  v1::AdmitRequest request = AdmitRequestFor("m1", 'a');
  EXPECT_THAT(membership::AdmitMachine(*cluster.mirror, request),
              StatusIs(Code::kAlreadyExists, "named m1"));
  request.set_rename_if_taken(true);
  for (int attempt = 0; attempt < 2; ++attempt) {
    ASSERT_OK(membership::AdmitMachine(*cluster.mirror, request));
    EXPECT_EQ(store::FindMachine(cluster.View(), "m1-2").value().subnet(), "10.210.2.0/24");
  }
  ASSERT_OK(membership::ForgetMachine(*cluster.mirror, "id-m2"));
  ASSERT_OK(membership::AdmitMachine(*cluster.mirror, AdmitRequestFor("m2", 'b')));
  EXPECT_EQ(store::FindMachine(cluster.View(), "m2").value().subnet(), "10.210.1.0/24");
  EXPECT_THAT(membership::AdmitMachine(*cluster.mirror, AdmitRequestFor("m3", 'x')),
              StatusIs(Code::kInvalidArgument, "malformed"));
}

TEST(MachineList, AMachineHasAtMostSixteenEndpointsHoweverItGetsThem) {
  const FakeCluster cluster(1);
  v1::MachineOptions options;
  v1::AdmitRequest admit = AdmitRequestFor("m2", 'a');
  v1::UpdateMachineRequest update;
  update.set_machine("m1");
  const auto try_each_way = [&](int count) {
    const std::vector<std::string> endpoints(count, "192.0.2.1:7");
    *options.mutable_wireguard_endpoints() = {endpoints.begin(), endpoints.end()};
    *admit.mutable_candidate()->mutable_wireguard_endpoints() = options.wireguard_endpoints();
    *update.mutable_wireguard_endpoints() = options.wireguard_endpoints();
    return std::vector{membership::MakeCandidate({}, options, {}).status(),
                       membership::AdmitMachine(*cluster.mirror, admit),
                       membership::UpdateMachine(*cluster.mirror, update).status()};
  };
  for (const absl::Status& status : try_each_way(16)) EXPECT_OK(status);
  for (const absl::Status& status : try_each_way(17))
    EXPECT_THAT(status, StatusIs(Code::kInvalidArgument, "the limit is 16"));
  EXPECT_EQ(cluster.View().machines.Get("id-m1").wireguard_endpoints_size(), 16);
}

TEST(NextSeed, EvictsTheLostPausesRolloutsAndDropsLeases) {
  const FakeCluster cluster(3);
  v1::RolloutRecord open;
  open.set_project("shop");
  cluster.Put(store::keys::kRollouts + "shop/1", open);
  open.mutable_outcome()->set_result(v1::Outcome::RESULT_COMMITTED);
  cluster.Put(store::keys::kRollouts + "blog/1", open);
  cluster.Put(store::keys::kLocks + "shop", v1::LeaseHolder());
  ASSERT_OK_AND_ASSIGN(
      const membership::Seed seed,
      membership::NextSeed(*cluster.mirror->Export(), {"id-m2"},
                           cluster.View().machines.Get("id-m3"), cluster.codec, "second"));
  ASSERT_OK_AND_ASSIGN(const store::ClusterView view, store::DecodeCopy(seed.store, cluster.codec));
  EXPECT_EQ(view.settings.Get("").epoch().ShortDebugString(), R"(counter: 2 id: "second")");
  EXPECT_EQ(view.machines.Get("id-m2").membership(), v1::Machine::MEMBERSHIP_EVICTED);
  EXPECT_EQ(view.ActiveMachines().size(), 2);
  EXPECT_TRUE(view.live.rows.empty() && view.locks.rows.empty());
  EXPECT_EQ(view.rollouts.Get("shop/1").outcome().result(), v1::Outcome::RESULT_PAUSED);
  EXPECT_EQ(view.rollouts.Get("blog/1").outcome().result(), v1::Outcome::RESULT_COMMITTED);
  for (const v1::Machine& machine : seed.machines)
    EXPECT_EQ(machine.voter(), machine.name() == "m3");
}

TEST(Backup, RestoresOnTheFounderAloneUnlessNewerOrDamaged) {
  const FakeCluster cluster(2);
  v1::ClusterKeys keys;
  keys.set_store_key(cluster.key);
  v1::Backup backup = membership::MakeBackup(keys, *cluster.mirror->Export(), absl::UnixEpoch());
  const v1::Machine founder = AdmitRequestFor("m1", 'a').candidate();
  ASSERT_OK_AND_ASSIGN(const membership::Seed seed, membership::SeedFromBackup(backup, founder));
  ASSERT_OK_AND_ASSIGN(const store::ClusterView view, store::DecodeCopy(seed.store, cluster.codec));
  EXPECT_EQ(view.ActiveMachines().size(), 1);
  EXPECT_EQ(store::FindMachine(view, "m1").value().id(), founder.id());
  EXPECT_TRUE(view.machines.Get("id-m2").from_backup());
  EXPECT_EQ(view.settings.Get("").policy().ShortDebugString(), "webhooks: false drill: false");
  backup.mutable_store()->mutable_entries()->at("machines/id-m2").back() ^= 1;
  EXPECT_OK(membership::SeedFromBackup(backup, founder));
  backup.mutable_store()->mutable_entries()->at(store::keys::kSettings.c_str()).back() ^= 1;
  EXPECT_THAT(membership::SeedFromBackup(backup, founder).status(),
              StatusIs(Code::kDataLoss, "settings"));
  backup.set_format(membership::kBackupFormat + 1);
  EXPECT_THAT(membership::SeedFromBackup(backup, founder).status(),
              StatusIs(Code::kFailedPrecondition, "newer uc"));
}

TEST(MachineList, AdmitsAMachineFromTheBackupExceptInADrill) {
  const FakeCluster cluster(1);
  const v1::AdmitRequest request = AdmitRequestFor("old", 'a');
  v1::Machine old = request.candidate();
  old.set_membership(v1::Machine::MEMBERSHIP_EVICTED);
  old.set_from_backup(true);
  cluster.Put(store::keys::kMachines + old.id(), old);
  const auto membership = [&] { return cluster.View().machines.Get(old.id()).membership(); };
  ASSERT_OK(membership::AdmitMachine(*cluster.mirror, request));
  EXPECT_EQ(membership(), v1::Machine::MEMBERSHIP_JOINING);
  ASSERT_OK(membership::WithdrawMachine(*cluster.mirror, old.id()));
  EXPECT_EQ(membership(), v1::Machine::MEMBERSHIP_EVICTED);

  v1::ClusterSettings settings = cluster.View().settings.Get("");
  settings.mutable_policy()->set_drill(true);
  cluster.Put(store::keys::kSettings, settings);
  EXPECT_THAT(membership::AdmitMachine(*cluster.mirror, request),
              StatusIs(Code::kFailedPrecondition, "drill"));
}

TEST(RepairStore, PausesARolloutThatLosesItsSteps) {
  const FakeCluster cluster(1);
  cluster.Put(store::keys::kRollouts + "shop/1", v1::RolloutRecord());
  ASSERT_OK(cluster.mirror->Commit({.puts = {{"steps/shop/1/0", "nonsense"}, {"notes/\xff", ""}}}));
  v1::RepairStoreRequest request;
  request.set_dry_run(true);
  EXPECT_EQ(membership::RepairStore(*cluster.mirror, request)->values_size(), 2);
  EXPECT_EQ(cluster.View().unreadable.size(), 2);
  ASSERT_OK(membership::RepairStore(*cluster.mirror, {}));
  EXPECT_TRUE(cluster.View().unreadable.empty());
  EXPECT_TRUE(cluster.View().IsPaused("shop"));
}

}  // namespace
}  // namespace uc::testing

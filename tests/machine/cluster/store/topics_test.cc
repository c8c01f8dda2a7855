#include "machine/cluster/store/topics.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "machine/cluster/store/session.h"
#include "resolver/port_syntax.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Optional;

// m1 is the voter and m2 has an ingress. shop's web runs on m3, its worker on m4, and another
// project on m5.
class TopicsTest : public ::testing::Test {
 protected:
  TopicsTest() {
    v1::EtcdMembers members;
    members.add_members()->set_machine_id("id-m1");
    cluster_.Put(store::keys::kEtcdMembers, members);
    v1::Machine ingress = cluster_.View().machines.Get("id-m2");
    ingress.set_ingress(true);
    cluster_.Put(store::keys::kMachines + "id-m2", ingress);
    Put(web_);
    Put(Replica("shop", "worker", "id-m4"));
    Put(blog_);
  }

  static v1::Replica Replica(const std::string& project, const std::string& service,
                             const std::string& machine_id) {
    v1::Replica replica;
    replica.set_name(absl::StrCat(project, ".", service, ".1.r1"));
    replica.set_project(project);
    replica.set_service(service);
    replica.set_revision(1);
    replica.set_machine_id(machine_id);
    return replica;
  }

  void Put(const v1::Replica& replica) {
    cluster_.Put(store::keys::kReplicas + replica.name(), replica);
  }

  std::set<std::string> AudienceOfWeb() const {
    const store::ClusterView view = cluster_.View();
    return store::AudienceOf(view, store::TopicsOfService(view, "shop", "web"));
  }

  // Returns the machines other than the voter that learn of the writes at once.
  std::set<std::string> WokenBy(store::Transaction writes) const {
    const store::ClusterView view = cluster_.View();
    store::AnnounceOnTopics(view, cluster_.codec, writes);
    std::set<std::string> woken;
    for (const auto& [id, row] : view.machines.rows) {
      const std::vector<std::string> prefixes = store::WatchedPrefixes(view, id);
      for (const store::Transaction::Put& put : writes.puts) {
        if (id != "id-m1" && (prefixes.empty() || store::IsUnder(put.key, prefixes)))
          woken.insert(id);
      }
    }
    return woken;
  }

  void ExpectAudience(const std::set<std::string>& expected) const {
    std::set<std::string> audience = AudienceOfWeb();
    audience.erase("id-m1");
    EXPECT_EQ(audience, expected);
    const store::Key status = store::keys::kStatuses + store::keys::StatusId(web_);
    EXPECT_EQ(WokenBy({.puts = {cluster_.codec.Put(status, v1::ReplicaStatus())}}), expected);
    EXPECT_EQ(WokenBy({.deletes = {{store::keys::kReplicas + web_.name()}}}), expected);
  }

  FakeCluster cluster_{6};
  v1::Replica web_ = Replica("shop", "web", "id-m3");
  v1::Replica blog_ = Replica("blog", "web", "id-m5");
};

TEST_F(TopicsTest, AServiceConcernsTheMachinesOnItsNetworks) {
  ExpectAudience({"id-m3", "id-m4"});
  web_.add_networks("shared");
  blog_.add_networks("shared");
  Put(web_);
  Put(blog_);
  EXPECT_THAT(AudienceOfWeb(), ElementsAre("id-m3", "id-m5"));
}

TEST_F(TopicsTest, ASiteConcernsTheIngressesAndAForwardedPortEveryMachine) {
  *web_.add_ports() = ParsePort("9000:80/tcp@host").value();
  Put(web_);
  ExpectAudience({"id-m3", "id-m4"});
  *web_.add_ports() = ParsePort("a.example.com:80/http").value();
  Put(web_);
  ExpectAudience({"id-m2", "id-m3", "id-m4"});
  *web_.add_ports() = ParsePort("5432:5432/tcp").value();
  Put(web_);
  ExpectAudience({"id-m2", "id-m3", "id-m4", "id-m5", "id-m6"});
}

TEST_F(TopicsTest, WhatCanCallAnyServiceHearsOfAll) {
  v1::ServiceSpec spec;
  spec.mutable_container()->set_network_mode("host");
  cluster_.Put(store::keys::kSpecs + store::keys::SpecId("blog", 1, "web"), spec);
  ExpectAudience({"id-m3", "id-m4", "id-m5"});
  cluster_.Put(store::keys::kHostCallers + "id-m6", v1::LeaseHolder());
  ExpectAudience({"id-m3", "id-m4", "id-m5", "id-m6"});
  v1::IngressSettings settings;
  settings.set_caddyfile("a.example.com {\n}");
  cluster_.Put(store::keys::kIngressSettings, settings);
  ExpectAudience({"id-m2", "id-m3", "id-m4", "id-m5", "id-m6"});
}

TEST_F(TopicsTest, AMachineCallsThoseWhoseServicesItHearsOf) {
  const auto called_by = [&](const std::string& id) {
    return store::MachinesCalledBy(cluster_.View(), id);
  };
  EXPECT_EQ(called_by("id-m1"), std::nullopt);
  EXPECT_THAT(called_by("id-m2"), Optional(IsEmpty()));
  EXPECT_THAT(called_by("id-m4"), Optional(ElementsAre("id-m3", "id-m4")));
  *blog_.add_ports() = ParsePort("a.example.com:80/http").value();
  Put(blog_);
  EXPECT_THAT(called_by("id-m2"), Optional(ElementsAre("id-m5")));
}

TEST_F(TopicsTest, ANewReplicaWakesItsMachineAndProgressWakesNone) {
  const v1::Replica added = Replica("wiki", "web", "id-m6");
  const store::Codec& codec = cluster_.codec;
  EXPECT_THAT(WokenBy({.puts = {codec.Put(store::keys::kReplicas + added.name(), added)}}),
              ElementsAre("id-m6"));
  EXPECT_THAT(
      WokenBy({.puts = {codec.Put(store::keys::kProgress + "shop/1/1", v1::StepProgress())}}),
      IsEmpty());
  EXPECT_EQ(
      WokenBy({.puts = {codec.Put(store::keys::kSecrets + "key", v1::SecretRecord())}}).size(), 5);
}

TEST_F(TopicsTest, NoMirrorSleepsWhileADaemonOfAnEarlierFormatIsLive) {
  EXPECT_THAT(store::WatchedPrefixes(cluster_.View(), "id-m6"), ::testing::Not(IsEmpty()));
  cluster_.Put(store::keys::kLive + "id-m2", v1::LeaseHolder());
  EXPECT_THAT(store::WatchedPrefixes(cluster_.View(), "id-m6"), IsEmpty());
}

TEST_F(TopicsTest, TheCoordinatorIsAVoterIfOneIsLive) {
  v1::EtcdMembers members;
  members.add_members()->set_machine_id("id-m4");
  cluster_.Put(store::keys::kEtcdMembers, members);
  EXPECT_TRUE(cluster_.View().IsCoordinator("id-m4"));
  EXPECT_FALSE(cluster_.View().MayCoordinate("id-m1"));
  cluster_.Delete(store::keys::kLive + "id-m4");
  EXPECT_TRUE(cluster_.View().IsCoordinator("id-m1"));
  EXPECT_THAT(store::WatchedPrefixes(cluster_.View(), "id-m1"), IsEmpty());
}

// Adds the mirror of m5.
class SleepingMirrorTest : public TopicsTest {
 protected:
  void Follow(absl::Duration refresh) {
    mirror_->Follow("id-m5", {.linger = absl::Milliseconds(5), .refresh = refresh});
    ASSERT_TRUE(Soon([&] { return mirror_->asleep(); }));
  }

  // Polls, because a wait on the mirror would wake it.
  static bool Soon(const std::function<bool()>& condition) {
    for (const absl::Time end = absl::Now() + absl::Seconds(30); absl::Now() < end;) {
      if (condition()) return true;
      absl::SleepFor(absl::Milliseconds(1));
    }
    return false;
  }

  bool Knows(const v1::Replica& replica) const {
    return mirror_->Read([&](const store::ClusterView& view) {
      return view.replicas.rows.contains(replica.name());
    });
  }

  const v1::Replica foreign_ = Replica("shop", "cache", "id-m3");
  const std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  const std::unique_ptr<store::Mirror> mirror_ =
      store::Mirror::Open(*database_, cluster_.store, cluster_.codec, FakeCluster::kEpoch).value();
};

TEST_F(SleepingMirrorTest, WakesForItsOwnNetworkAndThenHasEverything) {
  Follow(absl::Hours(1));
  Put(foreign_);
  EXPECT_FALSE(Knows(foreign_));
  const v1::Replica neighbour = Replica("blog", "db", "id-m6");
  Put(neighbour);
  ASSERT_TRUE(Soon([&] { return Knows(neighbour); }));
  EXPECT_TRUE(Knows(foreign_));
  EXPECT_TRUE(Soon([&] { return mirror_->asleep(); }));
  ASSERT_OK_AND_ASSIGN(const v1::StoreCopy copy, mirror_->Export());
  for (const auto& [key, value] : copy.entries())
    EXPECT_FALSE(key.starts_with(store::kTopicPrefix));
}

TEST_F(SleepingMirrorTest, CatchesUpForACaller) {
  Follow(absl::Hours(1));
  Put(foreign_);
  const store::Mirror::WakeLock awake(*mirror_);
  awake.CatchUp();
  EXPECT_TRUE(Knows(foreign_));
  EXPECT_FALSE(mirror_->asleep());
}

TEST_F(SleepingMirrorTest, RefreshesItsCopyOnDiskInTheBackground) {
  Follow(absl::Milliseconds(20));
  Put(foreign_);
  EXPECT_TRUE(Soon([&] {
    return mirror_->Export().value().entries().contains(store::keys::kReplicas + foreign_.name());
  }));
}

TEST_F(SleepingMirrorTest, NoticesALostLeaseAndALostStore) {
  Follow(absl::Hours(1));
  ASSERT_OK(cluster_.store.Commit({.deletes = {{store::keys::kLive + "id-m3"}}}));
  EXPECT_TRUE(Soon([&] {
    return mirror_->Read([](const store::ClusterView& view) { return !view.IsLive("id-m3"); });
  }));
  ASSERT_TRUE(Soon([&] { return mirror_->asleep(); }));
  cluster_.store.SetOutage(true);
  EXPECT_TRUE(Soon([&] {
    return mirror_->Read([](const store::ClusterView& view) { return !view.connected; });
  }));
}

TEST(Mirror, TakesABurstOfLostLeasesInBatches) {
  FakeCluster cluster(200);
  const std::unique_ptr<sqlite::Database> database = store::MemoryDatabase();
  const std::unique_ptr<store::Mirror> mirror =
      store::Mirror::Open(*database, cluster.store, cluster.codec, FakeCluster::kEpoch).value();
  mirror->Follow("id-m200");
  ASSERT_OK(mirror->Sync());
  std::atomic<int> batches = 0;
  const store::Mirror::Subscription counter(*mirror, {store::keys::kLive}, [&] { ++batches; });
  for (int number = 1; number <= 100; ++number) {
    cluster.Delete(absl::StrCat(store::keys::kLive.c_str(), "id-m", number));
    absl::SleepFor(absl::Milliseconds(1));
  }
  ASSERT_OK(mirror->Sync());
  EXPECT_EQ(mirror->Read([](const store::ClusterView& view) { return view.live.rows.size(); }),
            100);
  EXPECT_LT(batches, 50);
}

TEST(Session, WaitsForItsTurnIfManyMachinesNeedALease) {
  FakeCluster cluster(99);
  for (int number = 1; number <= 99; ++number)
    cluster.Delete(absl::StrCat(store::keys::kLive.c_str(), "id-m", number));
  const store::Session late(*cluster.mirror, "id-m6");
  const store::Session early(*cluster.mirror, "id-m2");
  ASSERT_TRUE(
      cluster.Reaches([](const store::ClusterView& view) { return view.live.rows.size() == 2; }));
  const store::ClusterView view = cluster.View();
  EXPECT_LT(view.live.ModRevision("id-m2"), view.live.ModRevision("id-m6"));
}

}  // namespace
}  // namespace uc::testing

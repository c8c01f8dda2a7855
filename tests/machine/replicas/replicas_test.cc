#include "machine/replicas/address_pool.h"
#include "machine/replicas/fences.h"
#include "machine/replicas/replica_host.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/docker/fakes/fake_engine.h"
#include "tests/machine/store/fakes/fake_cluster.h"

namespace uc::testing {
namespace {

using Code = absl::StatusCode;
using Status = v1::ReplicaStatus;

constexpr char kName[] = "shop.web.1.r1";

TEST(PickAddress, PrefersUnusedThenLongestRested) {
  const Ipv4Prefix subnet = *Ipv4Prefix::Parse("10.0.0.0/29");
  const absl::Time now = absl::FromUnixSeconds(1000);
  const std::set<Ipv4Address> used = {subnet.At(2), subnet.At(3), subnet.At(4)};
  EXPECT_EQ(PickAddress(subnet, {}, {}, now).value(), subnet.At(2));
  EXPECT_EQ(PickAddress(subnet, used, {{subnet.At(5), now - absl::Hours(1)}}, now).value(),
            subnet.At(6));
  const std::map<Ipv4Address, absl::Time> released = {{subnet.At(5), now},
                                                      {subnet.At(6), now - absl::Seconds(1)}};
  EXPECT_THAT(PickAddress(subnet, used, released, now).status(),
              StatusIs(Code::kUnavailable, "moments ago"));
  EXPECT_EQ(PickAddress(subnet, used, released, now + kAddressRest).value(), subnet.At(6));
  EXPECT_THAT(PickAddress({subnet.first, 30}, used, {}, now).status(),
              StatusIs(Code::kResourceExhausted, "in use"));
}

TEST(Fences, RefuseAnEarlierLeaderEvenAfterARestart) {
  const auto database = MemoryDatabase();
  const std::vector<std::tuple<std::string, int, int, bool>> cases = {
      {"a", 1, 9, true}, {"a", 1, 9, true}, {"a", 1, 8, false},
      {"b", 1, 1, true}, {"a", 2, 1, true}, {"a", 1, 99, false}};
  for (const auto& [project, epoch, revision, passes] : cases) {
    v1::Fence fence;
    fence.set_epoch(epoch);
    fence.set_lock_revision(revision);
    EXPECT_EQ(Fences(*database).Pass(project, fence).code(), passes ? Code::kOk : Code::kAborted)
        << epoch << " " << revision;
  }
}

class ReplicaHostTest : public ::testing::Test {
 protected:
  ReplicaHostTest() {
    v1::ServiceSpec spec;
    spec.mutable_container()->set_image("app:1@sha256:" + std::string(64, 'a'));
    engine_.AddImage(spec.container().image(), "sha256:1");
    cluster_.Put(keys::kSpecs + keys::SpecId("shop", 1, "web"), spec);
    v1::Replica replica;
    replica.set_name(kName);
    replica.set_project("shop");
    replica.set_service("web");
    replica.set_revision(1);
    replica.set_machine_id("id-m1");
    cluster_.Put(keys::kReplicas + replica.name(), replica);
    Boot();
  }
  ~ReplicaHostTest() override { host_->Halt(); }

  void Boot() {
    host_ =
        ReplicaHost::Open(engine_, *database_, *cluster_.mirror,
                          {"id-m1", {.subnet = *Ipv4Prefix::Parse("10.210.0.0/24")}, [] {}, [] {}})
            .value();
    host_->Run();
    UC_CHECK(host_->AwaitEngine(absl::Seconds(30)).ok());
  }

  v1::OrderResult Start() { return host_->Start(kName, Cancellation::Never()).value(); }

  bool Publishes(const std::function<bool(const Status&)>& condition) const {
    return cluster_.Reaches([&](const ClusterView& view) {
      return condition(view.statuses.Get(std::string("id-m1/") + kName));
    });
  }

  FakeCluster cluster_{1};
  FakeEngine engine_;
  const std::unique_ptr<Database> database_ = MemoryDatabase();
  std::unique_ptr<ReplicaHost> host_;
};

TEST_F(ReplicaHostTest, RestartsACrashedContainerAndTellsTheMonitor) {
  ASSERT_EQ(Start().failure(), "");
  engine_.Crash(kName);
  EXPECT_EQ(host_->Monitor(kName, Cancellation::Never()).value().failure(),
            "exited with code 1 soon after it became ready");
  EXPECT_TRUE(Publishes([](const Status& status) {
    return status.restarts() == 1 && status.state() == Status::STATE_RUNNING;
  }));
}

TEST_F(ReplicaHostTest, MakesAgainAContainerThatWasRemovedByHand) {
  ASSERT_EQ(Start().failure(), "");
  const Status before = host_->List().at(0).status;
  ASSERT_OK(engine_.RemoveContainer(kName));
  EXPECT_TRUE(Publishes([&](const Status& status) {
    return status.state() == Status::STATE_RUNNING &&
           status.container_id() != before.container_id() && status.address() == before.address();
  }));
}

TEST_F(ReplicaHostTest, RetirementSurvivesARestartThoughTheStoreNeverHeardOfIt) {
  ASSERT_EQ(Start().failure(), "");
  ASSERT_OK(host_->Retire(kName, v1::LocalReplica::GOAL_STOP, Cancellation::Never()));
  host_->Halt();
  Boot();
  EXPECT_EQ(Start().failure(), "was stopped");
  EXPECT_FALSE(engine_.InspectContainer(kName).value().running);
}

TEST_F(ReplicaHostTest, RemovesWhatTheStoreDroppedWhileItWasAway) {
  ASSERT_EQ(Start().failure(), "");
  host_->Halt();
  cluster_.Delete(std::string(keys::kReplicas) + kName);
  Boot();
  EXPECT_TRUE(Publishes([](const Status& status) { return status.name().empty(); }));
  EXPECT_FALSE(engine_.InspectContainer(kName).ok());
}

TEST_F(ReplicaHostTest, FirstRunThatEndsIsAFailureWithItsOutput) {
  engine_.SetStart(FakeEngine::Start::kExits);
  EXPECT_EQ(Start().failure(), "exited with code 1 before it became ready");
  engine_.SetStart(FakeEngine::Start::kRuns);
  EXPECT_EQ(Start().output(), "last words");
  EXPECT_FALSE(engine_.InspectContainer(kName).value().running);
}

TEST_F(ReplicaHostTest, FirstRunThatIsRefusedGivesTheEnginesReason) {
  engine_.SetStart(FakeEngine::Start::kIsRefused);
  EXPECT_EQ(Start().failure(), "could not start: port is already allocated");
}

}  // namespace
}  // namespace uc::testing

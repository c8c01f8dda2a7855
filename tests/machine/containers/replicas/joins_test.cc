// Tests how a machine runs joiners, and how it names containers.
#include "machine/containers/replicas/container_names.h"
#include "tests/machine/containers/replicas/host_fixture.h"

namespace uc::testing {
namespace {

using ::testing::HasSubstr;

constexpr char kSidecar[] = "shop.side.1.r1";

class JoinerTest : public ReplicaHostTest {
 protected:
  // Adds a replica that joins web/1. `join` sets the fields of the Join, in text format.
  void AddSidecar(const std::string& join, const std::string& container = "") {
    auto spec = FromText<v1::ServiceSpec>("container { " + container + " }");
    spec.mutable_container()->set_image(image_);
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", 1, "side"), spec);
    auto replica = FromText<v1::Replica>(
        "project: 'shop' service: 'side' slot: 1 revision: 1 machine_id: 'id-m1' "
        "joins { service: 'web' replica: 'shop.web.1.r1' " +
        join + " }");
    replica.set_name(kSidecar);
    cluster_.Put(store::keys::kReplicas + kSidecar, replica);
  }

  void StartPair() {
    AddSidecar("network: true",
               "network_mode: 'service:web' restart { condition: CONDITION_NEVER }");
    auto joiner = ExecuteAsync("start", "", kSidecar);
    EXPECT_EQ(Execute("start").failure(), "");
    EXPECT_EQ(joiner.get().failure(), "");
  }

  // Waits until the sidecar runs in the present run of the present container of its owner.
  bool Rejoins(uint32_t restarts) {
    return Publishes(
               [&](const Status& status) {
                 return status.state() == Status::STATE_RUNNING && status.restarts() == restarts;
               },
               kSidecar) &&
           engine_.ConfigOf(kSidecar).spec.network_mode() ==
               "container:" + engine_.InspectContainer(kName)->id;
  }
};

TEST_F(JoinerTest, HasItsOwnersAddressAndNameServer) {
  StartPair();
  EXPECT_TRUE(Rejoins(0));
  const docker::ContainerConfig config = engine_.ConfigOf(kSidecar);
  EXPECT_EQ(config.address, engine_.ConfigOf(kName).address);
  EXPECT_TRUE(config.spec.dns().empty());
}

TEST_F(JoinerTest, RestartsWithItsOwnerWhateverItsPolicy) {
  StartPair();
  engine_.Crash(kName);
  EXPECT_TRUE(Rejoins(1));
  EXPECT_GT(engine_.InspectContainer(kSidecar)->started_at,
            engine_.InspectContainer(kName)->started_at);
}

TEST_F(JoinerTest, IsMadeAgainWhenItsOwnerIs) {
  StartPair();
  host_->Halt();
  ASSERT_OK(engine_.RemoveContainer(kName));
  Boot();
  EXPECT_TRUE(Rejoins(1));
}

TEST_F(JoinerTest, FailsAtOnceIfItsOwnerHasFailed) {
  engine_.SetStart(FakeEngine::Start::kExits);
  EXPECT_NE(Execute("start").failure(), "");
  AddSidecar("pid: true", "pid: 'service:web'");
  EXPECT_THAT(Execute("start", "", kSidecar).failure(),
              HasSubstr("it shares the processes of web, which is not running"));
}

TEST_F(JoinerTest, MountsTheVolumesOfItsOwnersImage) {
  engine_.SetImageVolumes({"/data"});
  EXPECT_EQ(Execute("start").failure(), "");
  AddSidecar("volumes: true read_only: true");
  EXPECT_EQ(Execute("start", "", kSidecar).failure(), "");
  const v1::ContainerSpec spec = engine_.ConfigOf(kSidecar).spec;
  ASSERT_EQ(spec.mounts_size(), 1);
  EXPECT_EQ(spec.mounts(0).source(), engine_.ConfigOf(kName).spec.mounts(0).source());
  EXPECT_TRUE(spec.mounts(0).read_only());
}

TEST_F(JoinerTest, HasComposesLabelsButNotTheOneThatComposeActsOn) {
  EXPECT_EQ(Execute("start").failure(), "");
  const v1::ContainerSpec spec = engine_.ConfigOf(kName).spec;
  EXPECT_EQ(spec.labels().at("com.docker.compose.project"), "shop");
  EXPECT_EQ(spec.labels().at("com.docker.compose.service"), "web");
  EXPECT_EQ(spec.labels().at("com.docker.compose.container-number"), "1");
  EXPECT_EQ(spec.labels().at("com.docker.compose.oneoff"), "False");
  EXPECT_FALSE(spec.labels().contains("com.docker.compose.config-hash"));
}

TEST(ContainerNames, GoToTheReplicaThatServes) {
  struct Case {
    std::string old_replica;
    std::string new_replica;
    std::string holder;
  };
  for (const Case& one : std::vector<Case>{
           {"phase: PHASE_ROUTED", "phase: PHASE_STARTING", "old"},
           {"phase: PHASE_ROUTED", "phase: PHASE_ROUTED", "new"},
           {"phase: PHASE_DRAINING", "phase: PHASE_ROUTED", "new"},
           {"phase: PHASE_RETIRED", "phase: PHASE_STARTING", "new"},
           {"phase: PHASE_STARTING", "phase: PHASE_RETIRED", "old"},
           {"phase: PHASE_DRAINING", "phase: PHASE_STARTING role: ROLE_HOOK", "old"},
           {"phase: PHASE_RETIRED role: ROLE_JOB", "phase: PHASE_RETIRED role: ROLE_JOB", "new"},
       }) {
    const auto names = replicas::ChooseContainerNames(
        {FromText<v1::Replica>("name: 'old' revision: 1 container_name: 'app' " + one.old_replica),
         FromText<v1::Replica>("name: 'new' revision: 2 container_name: 'app' " +
                               one.new_replica)});
    EXPECT_EQ(names, (std::map<std::string, std::string>{{one.holder, "app"}}))
        << one.old_replica << ", " << one.new_replica;
  }
}

}  // namespace
}  // namespace uc::testing

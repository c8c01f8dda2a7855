// Tests stopping and starting a replica for a user, and one-off containers.
#include "machine/containers/replicas/one_off.h"
#include "tests/machine/containers/replicas/host_fixture.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class HostControlTest : public ReplicaHostTest {
 protected:
  // Sends the action, and returns the replica's failure or the error.
  std::string Control(const std::string& action, const std::string& rest = "") {
    auto control = FromText<v1::MachineCommand::Control>("action: ACTION_" + action + " " + rest);
    control.add_replicas(kName);
    const replicas::Controller::Result result = host_->Control(control, Cancellation::Never());
    return result.ok() ? result->failure() : result.status().ToString();
  }

  bool PublishesSuspended() const {
    return Publishes([](const Status& status) {
      return status.state() == Status::STATE_STOPPED && status.suspended();
    });
  }

  std::unique_ptr<replicas::OneOff> MakeOneOff(const std::string& overrides = "") {
    const auto settings = FromText<v1::LocalReplica>(
        "replica { project: 'shop' service: 'web' slot: 1 revision: 1 } overrides {" + overrides +
        "}");
    return replicas::OneOff::Create(*host_, settings, Cancellation::Never()).value();
  }

  bool LeavesNoTrace(const std::string& name) {
    return cluster_.Reaches([](const store::ClusterView& view) {
      return view.one_offs.rows.empty() && view.statuses.rows.empty();
    }) && absl::IsNotFound(engine_.InspectContainer(name).status());
  }
};

TEST_F(HostControlTest, ASuspendedReplicaLosesItsTrafficFirstAndStaysStoppedThroughARestart) {
  ASSERT_EQ(Execute("start").failure(), "");
  ASSERT_EQ(Control("SUSPEND", "signal: 'SIGINT'"), "");
  EXPECT_TRUE(Publishes(Status::STATE_STOPPING));
  EXPECT_TRUE(Runs());
  ASSERT_EQ(Control("STOP"), "");
  EXPECT_TRUE(PublishesSuspended());

  engine_.Restart(0);
  Boot();
  ASSERT_EQ(Control("STOP"), "");
  EXPECT_THAT(Verbs(), ElementsAre("start", "SIGINT"));
  EXPECT_EQ(Execute("start").failure(), "was stopped");

  ASSERT_EQ(Control("START"), "");
  EXPECT_TRUE(Publishes([](const Status& status) {
    return status.state() == Status::STATE_RUNNING && !status.suspended() && status.restarts() == 0;
  }));
}

TEST_F(HostControlTest, ASecondStopCutsALongGracePeriodShort) {
  SetSpec(kSlowStop);
  engine_.IgnoreSignals();
  ASSERT_EQ(Execute("start").failure(), "");
  ASSERT_EQ(Control("SUSPEND"), "");
  auto slow = std::async(std::launch::async, [&] { return Control("STOP"); });
  while (Verbs().size() < 2) slow.wait_for(std::chrono::milliseconds(5));
  ASSERT_EQ(Control("SUSPEND", "grace_period {}"), "");
  ASSERT_EQ(Control("STOP"), "");
  EXPECT_EQ(slow.get(), "");
  EXPECT_THAT(Verbs(), ElementsAre("start", "SIGTERM", "SIGKILL"));
}

TEST_F(HostControlTest, ARestartEndsByItselfAndAStartCallsOffAStopThatHasNotBegun) {
  ASSERT_EQ(Execute("start").failure(), "");
  ASSERT_EQ(Control("SUSPEND"), "");
  ASSERT_EQ(Control("START"), "");
  EXPECT_THAT(Verbs(), ElementsAre("start"));

  ASSERT_EQ(Control("SUSPEND_TO_RESTART"), "");
  EXPECT_FALSE(host_->List().at(0).status.suspended());
  ASSERT_EQ(Control("STOP"), "");
  EXPECT_THAT(Verbs(), ElementsAre("start", "SIGTERM", "start"));
}

TEST_F(HostControlTest, AStartTriesAgainWhatItsPolicyGaveUpAndSaysWhyTheEngineRefuses) {
  SetSpec("container { restart { condition: CONDITION_NEVER } }");
  ASSERT_EQ(Execute("start").failure(), "");
  engine_.Crash(kName);
  ASSERT_TRUE(Publishes(Status::STATE_STOPPED));
  engine_.SetStart(FakeEngine::Start::kIsRefused);
  EXPECT_NE(Control("START"), "");
  engine_.SetStart(FakeEngine::Start::kRuns);
  EXPECT_EQ(Control("START"), "");
  EXPECT_TRUE(Runs());
}

TEST_F(HostControlTest, AReplicaThatBeginsSuspendedIsMadeAndNotStarted) {
  SetReplica("suspended: true");
  ASSERT_EQ(Execute("start").failure(), "");
  EXPECT_TRUE(PublishesSuspended());
  EXPECT_OK(engine_.InspectContainer(kName).status());
  EXPECT_THAT(Verbs(), IsEmpty());

  SetReplica("life: 1");
  EXPECT_EQ(Execute("start", "generation: 1").failure(), "");
  EXPECT_TRUE(Runs());
}

TEST_F(HostControlTest, AOneOffHasItsServicesSettingsAndStartsOnlyWhenTold) {
  SetSpec(R"(container { command { values: "serve" } tty: true user: "app"
                         environment { key: "A" value: "1" } environment { key: "B" value: "1" }
                         healthcheck { test: ["CMD", "check"] } })");
  auto one_off = MakeOneOff("command { values: 'migrate' } environment { key: 'B' value: '2' }");
  const std::string name = one_off->name();
  const docker::ContainerConfig config = engine_.ConfigOf(name);
  EXPECT_THAT(config.spec.command().values(), ElementsAre("migrate"));
  EXPECT_EQ(config.spec.environment().at("A") + config.spec.environment().at("B"), "12");
  EXPECT_EQ(config.spec.user(), "app");
  EXPECT_THAT(config.spec.healthcheck().test(), ElementsAre("NONE"));
  EXPECT_TRUE(config.stdin_once && config.spec.stdin_open() && !config.spec.tty());
  EXPECT_FALSE(Runs(name));

  ASSERT_TRUE(one_off->Start(Cancellation::Never()).value());
  engine_.Crash(name, 137);
  EXPECT_EQ(one_off->AwaitEnd(Cancellation::Never()).value().exit_code, 137);
  EXPECT_THAT(Verbs(), ElementsAre("start"));
  one_off = nullptr;
  EXPECT_TRUE(LeavesNoTrace(name));
}

TEST_F(HostControlTest, AOneOffThatADeadDaemonLeftIsRemoved) {
  auto one_off = MakeOneOff();
  const std::string name = one_off->name();
  ASSERT_TRUE(one_off->Start(Cancellation::Never()).value());
  const std::string key = replicas::kLocalReplicaPrefix + name;
  const auto record = database_->Load<v1::LocalReplica>(key).value();
  const docker::ContainerConfig config = engine_.ConfigOf(name);
  one_off = nullptr;
  ASSERT_TRUE(LeavesNoTrace(name));

  // Put back the state from before the removal, as a daemon that died would have left it.
  host_->Halt();
  ASSERT_OK(database_->Save(key, *record));
  ASSERT_OK(engine_.CreateContainer(config));
  ASSERT_OK(engine_.StartContainer(name));
  cluster_.Put(store::keys::kOneOffs + store::keys::StatusId(record->replica()), record->replica());
  Boot();
  EXPECT_TRUE(LeavesNoTrace(name));
}

}  // namespace
}  // namespace uc::testing

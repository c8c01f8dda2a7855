#include "machine/containers/replicas/decision.h"

#include "machine/containers/replicas/patient_verdict.h"
#include "machine/containers/replicas/verdicts.h"
#include "proto/convert.h"
#include "tests/machine/containers/replicas/host_fixture.h"

namespace uc::testing {
namespace {

using Kind = replicas::Action::Kind;
using ::testing::HasSubstr;

// One replica and its container, on a clock that the test moves.
class DecisionTest : public ::testing::Test {
 protected:
  void Given(const std::string& record) {
    state_ = replicas::ReplicaState(
        FromText<v1::LocalReplica>("goal: GOAL_RUN engine_instance: '1' " + record));
    container_ = {.running = true, .started_at = now_};
  }

  void GivenReady(const std::string& record = "") {
    Given(record);
    state_.record.set_ready_run(replicas::RunId(container_));
    Decide();
  }

  const replicas::Action& Decide(const std::string& engine_instance = "1") {
    observed_ = {.intent = state_.intent(),
                 .time = now_,
                 .container = container_,
                 .engine_instance = engine_instance};
    return action_ = replicas::Decide(state_, observed_, now_);
  }

  const replicas::Action& Continue(const replicas::ActionResult& result = {}) {
    return action_ = replicas::Continue(state_, observed_, action_, result, now_);
  }

  void Exit(int code) {
    container_.running = false;
    container_.exit_code = code;
  }

  // Lets the container crash, and returns how long its restart waits.
  absl::Duration CrashAndRestart() {
    Exit(1);
    const absl::Duration delay = Decide().delay;
    now_ += delay;
    EXPECT_EQ(Decide().kind, Kind::kPrepareStart);
    EXPECT_EQ(Continue({.text = "1"}).kind, Kind::kStart);
    container_ = {.running = true, .started_at = now_};
    Continue();
    return delay;
  }

  // Returns the answer to a patient command that came a while ago.
  v1::CommandResult Patiently(const std::string& kind) {
    const auto command = FromText<v1::MachineCommand>(kind + ": 'web' patient: true");
    return replicas::PatientVerdict(state_, command, now_ - absl::Minutes(1), now_).result.value();
  }

  void PassProbe(const replicas::PortFindings& ports = {}) {
    ASSERT_EQ(Decide().kind, Kind::kProbe);
    if (Continue({.ports = ports}).kind == Kind::kAnnounceReady) Continue();
  }

  absl::Time now_ = absl::FromUnixSeconds(1000);
  replicas::ReplicaState state_{{}};
  docker::ContainerInfo container_;
  replicas::Observation observed_;
  replicas::Action action_;
};

TEST_F(DecisionTest, RestartsBackOffUpToHalfAMinuteAndStartOverAfterASteadyRun) {
  GivenReady();
  EXPECT_EQ(CrashAndRestart(), absl::Milliseconds(200));
  EXPECT_EQ(CrashAndRestart(), absl::Milliseconds(400));
  for (int crash = 0; crash < 20; ++crash) CrashAndRestart();
  EXPECT_EQ(CrashAndRestart(), absl::Seconds(30));
  now_ += absl::Seconds(10);
  EXPECT_EQ(CrashAndRestart(), absl::ZeroDuration());
}

TEST_F(DecisionTest, AProblemMakesARunUnhealthyUntilItIsOverOrTheRunEnds) {
  GivenReady();
  state_.SetProblem(/*run_pid=*/9, "it belongs to another run");
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_RUNNING);
  state_.SetProblem(0, "it is paused");
  EXPECT_EQ(Decide().kind, Kind::kWait);
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_UNHEALTHY);
  state_.SetProblem(0, "");
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_RUNNING);
  state_.SetProblem(0, "its process has ended");
  CrashAndRestart();
  EXPECT_EQ(state_.status.problem(), "");
  EXPECT_TRUE(state_.lapse);
}

TEST_F(DecisionTest, ADaemonThatCannotAskDockerStillWatchesWhatWasReady) {
  GivenReady();
  state_ = replicas::ReplicaState(state_.record);
  state_.SetProblem(0, "");
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_UNKNOWN);
  state_.SetProblem(0, "its address cannot be reached");
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_UNHEALTHY);
}

TEST_F(DecisionTest, ARestartResumesFromItsSuspensionUntilTheNextRunIsReady) {
  GivenReady();
  ASSERT_OK(
      state_.Suspend(FromText<v1::LocalReplica::Suspension>("stop_at {} restart: true"), now_));
  EXPECT_TRUE(state_.status.resumes());
  Exit(0);
  Decide();
  ASSERT_EQ(Decide().kind, Kind::kPrepareStart);
  EXPECT_TRUE(state_.status.resumes());
  state_.SetStatus(v1::ReplicaStatus::STATE_RUNNING);
  EXPECT_FALSE(state_.status.resumes());
  ASSERT_OK(state_.Suspend(FromText<v1::LocalReplica::Suspension>("stop_at {}"), now_));
  EXPECT_FALSE(state_.status.resumes());
}

TEST_F(DecisionTest, AContainerIsKilledWhenItsGracePeriodIsOverEvenByANewDaemon) {
  GivenReady("runtime_spec { stop_grace_period { seconds: 3600 } }");
  state_.SetGoal(state_.record.replica(), v1::LocalReplica::GOAL_STOP);
  ASSERT_EQ(Decide().kind, Kind::kSignal);
  Continue();
  state_ = replicas::ReplicaState(state_.record);
  now_ += absl::Seconds(3599);
  EXPECT_EQ(Decide().delay, absl::Seconds(1));
  now_ += absl::Seconds(1);
  EXPECT_EQ(Decide().kind, Kind::kKill);
}

TEST_F(DecisionTest, AFirstRunFailsOnlyOnceItsReadinessTimeoutIsOver) {
  Given("");
  const replicas::ActionResult refused = {.status = absl::UnknownError("refused")};
  ASSERT_EQ(Decide().kind, Kind::kProbe);
  now_ += absl::Seconds(59);
  Decide();
  EXPECT_EQ(Continue(refused).kind, Kind::kWait);
  now_ += absl::Seconds(1);
  Decide();
  ASSERT_EQ(Continue(refused).kind, Kind::kReadOutput);
  Continue({.text = "last words"});
  EXPECT_EQ(state_.record.failure(), "did not become ready in 1m: refused");
  EXPECT_EQ(state_.record.goal(), v1::LocalReplica::GOAL_STOP);
}

TEST_F(DecisionTest, AProbeThatPassesForAnEarlierGenerationMakesNothingReady) {
  Given("");
  ASSERT_EQ(Decide().kind, Kind::kProbe);
  state_.SetGoal(FromText<v1::Replica>("life: 1"), v1::LocalReplica::GOAL_RUN);
  Continue();
  EXPECT_EQ(state_.record.ready_run(), "");
}

TEST_F(DecisionTest, AContainerDoesNotStartOnAVolumeThatAMoveHasJustTaken) {
  Given("unstarted: true");
  container_ = {};
  ASSERT_EQ(Decide().kind, Kind::kPrepareStart);
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_STARTING);
  EXPECT_EQ(Continue({.volume_taken = true}).kind, Kind::kWait);
}

TEST_F(DecisionTest, AJobHasCompletedOnlyIfItExitsZeroUnderTheEngineThatStartedIt) {
  struct Case {
    int code;
    std::string engine_instance;
    v1::LocalReplica::End end;
  };
  for (const Case& one :
       {Case{0, "1", v1::LocalReplica::END_COMPLETED}, Case{3, "1", v1::LocalReplica::END_FAILED},
        Case{0, "2", v1::LocalReplica::END_UNKNOWN},
        Case{137, "1", v1::LocalReplica::END_UNKNOWN}}) {
    Given("replica { role: ROLE_JOB }");
    Exit(one.code);
    if (Decide(one.engine_instance).kind == Kind::kReadOutput) Continue();
    EXPECT_EQ(state_.record.end(), one.end) << one.code << " under " << one.engine_instance;
    EXPECT_EQ(Decide().delay, absl::InfiniteDuration());
  }
}

TEST_F(DecisionTest, AMonitorReportsACrashJustAfterReadinessButNotAnOldOne) {
  for (const int seconds : {1, 60}) {
    GivenReady();
    state_.first_ready_at = now_;
    now_ += absl::Seconds(seconds);
    Exit(1);
    Decide();
    const auto command = FromText<v1::MachineCommand>("monitor: 'web' store_revision: 7");
    replicas::BeginMonitor(state_, command, absl::Seconds(5), now_);
    EXPECT_EQ(replicas::MonitorVerdict(state_, command, now_, now_).result.value().failure(),
              seconds == 1 ? "exited with code 1 soon after it became ready" : "");
  }
}

TEST_F(DecisionTest, ANewServiceIsRestartedUntilARunLastsItsMonitorPeriod) {
  Given("replica { patient: true }");
  CrashAndRestart();
  PassProbe();
  EXPECT_EQ(Patiently("start").failure(), "");
  for (int crash = 0; crash < 8; ++crash) {
    state_.awaited_at = now_;
    EXPECT_LE(CrashAndRestart(), absl::Seconds(5));
  }
  Exit(3);
  now_ += Decide().delay;
  EXPECT_TRUE(Patiently("monitor").pending().failing());
  EXPECT_EQ(Patiently("monitor").failure(),
            "exited with code 3 soon after it became ready, and was started 10 times");
  CrashAndRestart();
  PassProbe();
  const auto monitor = FromText<v1::MachineCommand>("monitor: 'web'");
  EXPECT_EQ(replicas::PatientVerdict(state_, monitor, now_, now_).recheck_at,
            now_ + absl::Seconds(5));
  now_ += absl::Seconds(5);
  EXPECT_EQ(Patiently("monitor").failure(), "");
}

TEST_F(DecisionTest, ANewServiceFailsAtOnceIfNothingCanChange) {
  struct Case {
    std::string record;
    int code;
    std::string advice;
  };
  for (const Case& one :
       {Case{"runtime_spec { restart { condition: CONDITION_NEVER } }", 1, "restart: on-failure"},
        Case{"", 127, "a program is missing"}}) {
    GivenReady("replica { patient: true } " + one.record);
    Exit(one.code);
    Decide();
    Decide();
    EXPECT_FALSE(Patiently("monitor").has_pending());
    EXPECT_THAT(Patiently("monitor").failure(), HasSubstr("exited with code"));
    EXPECT_THAT(Patiently("monitor").detail(), HasSubstr(one.advice));
  }
}

TEST_F(DecisionTest, ANewServiceOutlastsItsHealthCheckUnlessThatCannotRun) {
  Given("replica { patient: true service: 'worker' }");
  container_.healthcheck.emplace();
  Decide();
  now_ += absl::Seconds(90);
  Decide();
  EXPECT_EQ(Continue({.status = absl::UnknownError("health check exited 1")}).kind, Kind::kWait);
  EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_STARTING);
  const v1::CommandResult result = Patiently("start");
  EXPECT_EQ(result.detail(), "waiting for its health check to pass");
  EXPECT_EQ(result.failure(), "did not become ready in 1m30s: health check exited 1");
  EXPECT_THAT(result.pending().advice(), HasSubstr("HEALTHCHECK of the image"));
  Decide();
  EXPECT_EQ(Continue({.status = absl::UnknownError("health check exited 127: \"no curl\"")}).kind,
            Kind::kReadOutput);
}

TEST_F(DecisionTest, ExitingZeroCompletesWhatHasNotShownItselfToBeAServer) {
  struct Case {
    int seconds;
    bool listens;
    bool completes;
  };
  for (const Case& one : {Case{1, true, true}, Case{60, false, true}, Case{60, true, false},
                          Case{600, false, false}}) {
    Given("replica { may_complete: true }");
    PassProbe();
    state_.record.set_serves(one.listens);
    now_ += absl::Seconds(one.seconds);
    Decide();
    Exit(0);
    Decide();
    EXPECT_EQ(state_.record.end() == v1::LocalReplica::END_COMPLETED, one.completes) << one.seconds;
  }
}

TEST_F(DecisionTest, AnUpdateOfWhatKeptRunningFailsIfItExitsZeroAtOnce) {
  GivenReady("replica { may_complete: true replaces_running: true }");
  Exit(0);
  Decide();
  Decide();
  const auto monitor = FromText<v1::MachineCommand>("monitor: 'web'");
  EXPECT_THAT(replicas::MonitorVerdict(state_, monitor, now_, now_).result.value().failure(),
              HasSubstr("exited with code 0"));
}

TEST_F(DecisionTest, AListenerInASharedNetworkSaysNothingOfAJoiner) {
  GivenReady("replica { may_complete: true joins { network: true } }");
  EXPECT_FALSE(state_.liveness_target().value().may_be_task);
}

TEST_F(DecisionTest, AnUntriedPortIsAwaitedForAWhileAndThenIdle) {
  for (const bool other_listens : {false, true}) {
    Given("address: '10.210.0.2' replica { untried_ports: [80, 443] } idle_ports: [80, 443]");
    replicas::PortFindings ports;
    if (other_listens) ports.opened = {80};
    PassProbe(ports);
    now_ += absl::Seconds(other_listens ? 4 : 29);
    PassProbe(ports);
    EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_STARTING);
    now_ += absl::Seconds(1);
    PassProbe(ports);
    EXPECT_EQ(state_.status.state(), v1::ReplicaStatus::STATE_RUNNING);
    EXPECT_EQ(state_.status.idle_ports_size(), other_listens ? 1 : 2);
  }
}

TEST_F(DecisionTest, AnIdlePortIsWatchedOnlyOnceItHasListened) {
  GivenReady("address: '10.210.0.2' replica { ports { container_port: 80 } } idle_ports: 80");
  EXPECT_TRUE(state_.liveness_target().value().ports_at_start.empty());
  state_.MarkOpen({80});
  EXPECT_THAT(state_.liveness_target().value().ports_at_start, ::testing::ElementsAre(80));
}

}  // namespace
}  // namespace uc::testing

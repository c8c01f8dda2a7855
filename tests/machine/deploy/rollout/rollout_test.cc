// Tests what one stage does after each kind of failure. tests/sim runs whole rollouts under many
// schedules.
#include "machine/deploy/rollout/rollout.h"

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Step = v1::Step;
using Verdict = rollout::Rollout::Verdict;

class RolloutTest : public ::testing::Test {
 protected:
  Step& Add(Step::Kind kind, const std::vector<uint32_t>& after = {}) {
    Step& step = *stage_.add_steps();
    step.set_kind(kind);
    step.set_machine_id("id-m1");
    step.mutable_after()->Add(after.begin(), after.end());
    return step;
  }

  // Returns the event's commands as lines such as "run 0", "done 0", "pause" and "end". The records
  // of steps that begin are left out.
  std::vector<std::string> Handle(const rollout::Rollout::Event& event) {
    if (!rollout_) rollout_.emplace(stage_, journal_, decided_);
    std::vector<std::string> lines;
    for (const rollout::Rollout::Command& command : rollout_->Handle(event, now_)) {
      if (const auto* run = std::get_if<rollout::Rollout::RunStep>(&command)) {
        lines.push_back(absl::StrCat("run ", run->step));
      } else if (const auto* decide = std::get_if<rollout::Rollout::RecordDecision>(&command)) {
        decided_ = decide->verdict;
        lines.emplace_back(decided_ == Verdict::kUndo ? "undo" : "pause");
      } else if (const auto* end = std::get_if<rollout::Rollout::EndStage>(&command)) {
        lines.emplace_back(end->verdict == Verdict::kReplan ? "replan" : "end");
      } else {
        const v1::StepProgress& progress =
            std::get<rollout::Rollout::RecordProgress>(command).progress;
        journal_[progress.step()] = progress;
        const std::vector<std::string> words = {"", "", "done ", "failed ", "dropped "};
        if (!words[progress.state()].empty())
          lines.push_back(absl::StrCat(words[progress.state()], progress.step()));
      }
    }
    return lines;
  }

  std::vector<std::string> Tick() { return Handle(rollout::Rollout::Tick{}); }
  std::vector<std::string> Done(uint32_t step) { return Handle(rollout::Rollout::StepEnded{step}); }
  std::vector<std::string> Fail(uint32_t step) {
    return Handle(rollout::Rollout::StepEnded{step, absl::UnknownError("exited with code 1")});
  }

  v1::Leg stage_;
  std::map<uint32_t, v1::StepProgress> journal_;
  Verdict decided_ = Verdict::kNone;
  std::optional<rollout::Rollout> rollout_;
  absl::Time now_;
};

TEST_F(RolloutTest, FailureDropsWhatRunsButLetsAJobFinish) {
  Add(Step::KIND_START);
  Add(Step::KIND_START);
  Add(Step::KIND_RUN_JOB);
  Add(Step::KIND_START, {2});
  EXPECT_THAT(Tick(), ElementsAre("run 0", "run 1", "run 2"));
  EXPECT_THAT(Fail(0), ElementsAre("failed 0", "undo", "dropped 1"));
  EXPECT_THAT(Done(1), IsEmpty());
  rollout_.reset();
  EXPECT_THAT(Tick(), ElementsAre("run 2")) << "a new leader waits for the job too";
  EXPECT_THAT(Done(2), ElementsAre("done 2", "end"));
}

class RolloutPatienceTest : public RolloutTest {
 protected:
  Step& AddStart(const std::string& service) {
    Step& step = Add(Step::KIND_START);
    step.mutable_replica()->set_name(service + ".1");
    step.mutable_replica()->set_service(service);
    return step;
  }

  // Lets `seconds` pass, and reports that the step's replica has not come up.
  std::vector<std::string> Pend(uint32_t step, int seconds, bool failing = false,
                                int allowance = 0) {
    now_ += absl::Seconds(seconds);
    v1::CommandResult::Pending pending;
    pending.set_failing(failing);
    pending.mutable_allowance()->set_seconds(allowance);
    return Handle(rollout::Rollout::StepEnded{.step = step,
                                              .status = absl::UnknownError("is not up"),
                                              .detail = "waiting for it",
                                              .pending = pending});
  }
  std::vector<std::string> Crash(uint32_t step, int seconds) { return Pend(step, seconds, true); }
};

TEST_F(RolloutPatienceTest, ADependantBeginsOnceTheContainerHasBeenStarted) {
  AddStart("vault");
  AddStart("setup").add_after_started(0);
  EXPECT_THAT(Tick(), ElementsAre("run 0"));
  rollout_.reset();
  EXPECT_THAT(Tick(), ElementsAre("run 0"));
  EXPECT_TRUE(rollout_.value().IsStartAwaited(0));
  EXPECT_THAT(Pend(0, 0), ElementsAre("run 0", "run 1"));
  EXPECT_FALSE(rollout_.value().IsStartAwaited(0));
  EXPECT_THAT(Done(0), ElementsAre("done 0"));
}

TEST_F(RolloutPatienceTest, AJobEndsWithTheDependencyThatItMayBeWaitingFor) {
  AddStart("db");
  Add(Step::KIND_RUN_JOB).add_after_started(0);
  Tick();
  EXPECT_THAT(Pend(0, 0), ElementsAre("run 0", "run 1"));
  EXPECT_THAT(Pend(0, 110), ElementsAre("failed 0", "undo", "dropped 1", "end"));
}

TEST_F(RolloutPatienceTest, AJoinerOutlastsTheSlowStartOfItsOwner) {
  AddStart("db");
  AddStart("app").mutable_replica()->add_joins()->set_service("db");
  Tick();
  Pend(0, 0, false, /*allowance=*/600);
  EXPECT_THAT(Crash(1, 500), ElementsAre("run 1"));
}

TEST_F(RolloutPatienceTest, AReplicaThatWaitsLeavesTheEngineToOthers) {
  for (int n = 0; n <= rollout::Rollout::kEngineStepsPerMachine; ++n) AddStart(absl::StrCat(n));
  Tick();
  EXPECT_THAT(Pend(0, 2), ElementsAre("run 0", "run 8"));
}

TEST_F(RolloutPatienceTest, ASlowStartIsShownAndHasItsLimit) {
  AddStart("app");
  Tick();
  Pend(0, 2);
  EXPECT_EQ(journal_[0].detail(), "");
  EXPECT_THAT(Pend(0, 107), ElementsAre("run 0"));
  EXPECT_EQ(journal_[0].detail(), "waiting for it, for up to 1m50s");
  EXPECT_THAT(Pend(0, 100, false, /*allowance=*/300), ElementsAre("run 0"));
  EXPECT_THAT(Pend(0, 100, false, /*allowance=*/300), ElementsAre("failed 0", "undo", "end"));
}

TEST_F(RolloutPatienceTest, CrashLoopsAreNoHelpToEachOther) {
  AddStart("web");
  AddStart("worker");
  Tick();
  EXPECT_THAT(Crash(0, 4), ElementsAre("run 0"));
  EXPECT_THAT(Crash(1, 0), ElementsAre("failed 1", "undo", "dropped 0", "end"));
}

TEST_F(RolloutPatienceTest, ACrashLoopWaitsLongerForAServiceThatOnlySeemsReady) {
  AddStart("db");
  AddStart("app");
  for (const bool unprobed : {false, true}) {
    rollout_.reset();
    journal_.clear();
    decided_ = Verdict::kNone;
    Tick();
    Handle(rollout::Rollout::StepEnded{.step = 0, .unprobed = unprobed});
    EXPECT_THAT(Crash(1, unprobed ? 109 : 29), ElementsAre("run 1"));
    EXPECT_THAT(Crash(1, 1), ElementsAre("failed 1", "undo", "end"));
  }
}

TEST_F(RolloutPatienceTest, ACrashLoopOutlastsTheSlowStartOfItsDependency) {
  AddStart("db");
  AddStart("app").add_after_started(0);
  Tick();
  Pend(0, 0, false, /*allowance=*/600);
  EXPECT_THAT(Crash(1, 500), ElementsAre("run 1"));
  Done(0);
  EXPECT_THAT(Crash(1, 29), ElementsAre("run 1"));
  rollout_.reset();
  Tick();
  EXPECT_THAT(Crash(1, 2), ElementsAre("run 1"));
  EXPECT_THAT(Crash(1, 110), ElementsAre("failed 1", "undo", "end"));
}

class RolloutDrainTest : public RolloutTest {
 protected:
  // Adds an unrouting, its stop, the next start and the commit.
  void AddLane(absl::Duration period, bool overlaps) {
    Step& unroute = Add(Step::KIND_UNROUTE);
    *unroute.mutable_duration() = ToProto(period);
    unroute.set_no_wait(overlaps);
    Add(Step::KIND_STOP, {0});
    Add(Step::KIND_START, {1});
    Add(Step::KIND_COMMIT, {1, 2});
    Tick();
  }

  std::vector<std::string> StillOpen() {
    return Handle(rollout::Rollout::StepEnded{.step = 0, .still_open = true});
  }
};

TEST_F(RolloutDrainTest, WithNoStreamTheNextStartWaitsForTheStop) {
  AddLane(absl::Seconds(30), /*overlaps=*/true);
  EXPECT_THAT(Done(0), ElementsAre("done 0", "run 1"));
  EXPECT_THAT(Done(1), ElementsAre("done 1", "run 2"));
}

TEST_F(RolloutDrainTest, StreamsHoldUpTheCommitButNotTheNextStart) {
  AddLane(absl::Seconds(30), /*overlaps=*/true);
  EXPECT_THAT(StillOpen(), ElementsAre("run 0", "run 2"));
  EXPECT_EQ(journal_[0].detail(), "open requests and streams get up to 30s");
  EXPECT_THAT(Done(2), ElementsAre("done 2"));
  EXPECT_THAT(StillOpen(), ElementsAre("done 0", "run 1"));
  EXPECT_EQ(journal_[0].detail(), "requests were still open after 30s");
  EXPECT_THAT(Done(1), ElementsAre("done 1", "run 3"));
}

TEST_F(RolloutDrainTest, ANewLeaderKnowsThatOnlyStreamsAreAwaited) {
  AddLane(absl::Seconds(30), /*overlaps=*/true);
  StillOpen();
  journal_.erase(2);
  rollout_.reset();
  EXPECT_THAT(Tick(), ElementsAre("run 0", "run 2"));
  EXPECT_THAT(StillOpen(), ElementsAre("done 0", "run 1"));
}

TEST_F(RolloutDrainTest, WithoutRoomForTheSurgeStreamsHoldUpTheNextStart) {
  AddLane(absl::Seconds(30), /*overlaps=*/false);
  EXPECT_THAT(StillOpen(), ElementsAre("run 0"));
}

TEST_F(RolloutDrainTest, AStreamThatEndsEarlyIsFollowedByOneMoreLook) {
  AddLane(absl::Seconds(30), /*overlaps=*/false);
  StillOpen();
  now_ += absl::Seconds(12);
  EXPECT_THAT(Done(0), ElementsAre("done 0", "run 0"));
  EXPECT_THAT(StillOpen(), ElementsAre("run 1"));
}

// The stop waits for an unrouting that is done, and for a monitor period.
class RolloutLateStopTest : public RolloutTest {
 protected:
  RolloutLateStopTest() {
    *Add(Step::KIND_UNROUTE).mutable_duration() = ToProto(absl::Seconds(30));
    Add(Step::KIND_MONITOR);
    Add(Step::KIND_STOP, {0, 1});
    Tick();
    Done(0);
  }
};

TEST_F(RolloutLateStopTest, TheDrainIsConfirmedAgainWithinItsPeriod) {
  now_ += absl::Seconds(5);
  EXPECT_THAT(Done(1), ElementsAre("done 1", "run 0"));
  EXPECT_EQ(rollout_ ? rollout_->RecheckTime(0) : std::nullopt, absl::Seconds(25));
  EXPECT_THAT(Tick(), IsEmpty());
  EXPECT_THAT(Fail(0), ElementsAre("run 2"));
}

TEST_F(RolloutLateStopTest, AfterThePeriodTheStopBeginsAtOnce) {
  now_ += absl::Seconds(30);
  EXPECT_THAT(Done(1), ElementsAre("done 1", "run 2"));
}

TEST_F(RolloutLateStopTest, AnUndoDoesNotWaitForTheConfirmation) {
  now_ += absl::Seconds(5);
  Done(1);
  EXPECT_THAT(Handle(rollout::Rollout::Interrupt{"cancelled"}), ElementsAre("undo", "end"));
}

TEST_F(RolloutDrainTest, APeriodOfZeroIsOverAtOnce) {
  AddLane(absl::ZeroDuration(), /*overlaps=*/true);
  EXPECT_THAT(StillOpen(), ElementsAre("done 0", "run 1"));
}

TEST_F(RolloutTest, ATimeoutIsRetriedUnlessTheEngineHasHungForLong) {
  Add(Step::KIND_START);
  Add(Step::KIND_START);
  Tick();
  const absl::Status timeout = absl::DeadlineExceededError("no answer");
  EXPECT_THAT(Handle(rollout::Rollout::StepEnded{0, timeout}), IsEmpty());
  now_ += rollout::Rollout::kHungAfter;
  EXPECT_THAT(Handle(rollout::Rollout::StepEnded{1, timeout}),
              ElementsAre("failed 1", "undo", "dropped 0", "end"));
}

TEST_F(RolloutTest, JobWithAnUnknownResultPausesEvenAnUndo) {
  Add(Step::KIND_START);
  Add(Step::KIND_RUN_JOB);
  Tick();
  Fail(0);
  EXPECT_THAT(
      Handle(rollout::Rollout::StepEnded{1, absl::UnknownError("was cut short"), "", "", true}),
      ElementsAre("failed 1", "pause", "end"));
}

TEST_F(RolloutTest, FailureActionPausesOrGoesOn) {
  Add(Step::KIND_START).set_on_failure(Step::ON_FAILURE_CONTINUE);
  Add(Step::KIND_START, {0}).set_on_failure(Step::ON_FAILURE_PAUSE);
  Add(Step::KIND_ROUTE, {0});
  Add(Step::KIND_STOP, {2});
  Tick();
  EXPECT_THAT(Fail(0), ElementsAre("done 0", "run 1", "run 2"));
  EXPECT_THAT(Fail(1), ElementsAre("failed 1", "pause"));
  EXPECT_THAT(Done(2), ElementsAre("done 2", "end"));
}

TEST_F(RolloutTest, UndoDoesAllThatItStillCan) {
  stage_.set_undo(true);
  Add(Step::KIND_START);
  Add(Step::KIND_START);
  Add(Step::KIND_ROUTE, {1});
  Add(Step::KIND_SETTLE, {0, 2});
  Tick();
  EXPECT_THAT(Handle(rollout::Rollout::Interrupt{"cancelled"}), IsEmpty());
  EXPECT_THAT(Fail(0), ElementsAre("failed 0"));
  EXPECT_THAT(Done(1), ElementsAre("done 1", "run 2"));
  EXPECT_THAT(Done(2), ElementsAre("done 2", "end"));
}

TEST_F(RolloutTest, UndoThatGoesOnAfterAFailureDoesNotSettle) {
  stage_.set_undo(true);
  Add(Step::KIND_START).set_on_failure(Step::ON_FAILURE_CONTINUE);
  Add(Step::KIND_ROUTE, {0});
  Add(Step::KIND_SETTLE, {1});
  Tick();
  EXPECT_THAT(Fail(0), ElementsAre("failed 0", "run 1"));
  EXPECT_THAT(Done(1), ElementsAre("done 1", "end"));
}

TEST_F(RolloutTest, UnattendedUndoSettlesAfterAFailureEvenUnderAnotherLeader) {
  stage_.set_undo(true);
  Add(Step::KIND_START).set_on_failure(Step::ON_FAILURE_CONTINUE);
  Add(Step::KIND_ROUTE, {0});
  Add(Step::KIND_SETTLE, {1});
  for (const bool taken_over : {false, true}) {
    journal_.clear();
    rollout_.emplace(stage_, journal_, decided_, /*unattended=*/true);
    Tick();
    EXPECT_THAT(Fail(0), ElementsAre("failed 0", "run 1"));
    if (taken_over) rollout_.emplace(stage_, journal_, decided_, /*unattended=*/true);
    Tick();
    EXPECT_THAT(Done(1), ElementsAre("done 1", "run 2"));
  }
}

TEST_F(RolloutTest, InterruptEndsAJobTooAndComesTooLateAfterTheCommit) {
  Add(Step::KIND_RUN_JOB);
  Add(Step::KIND_COMMIT, {0});
  Tick();
  const auto begun = journal_;
  EXPECT_THAT(Done(0), ElementsAre("done 0", "run 1"));
  EXPECT_THAT(Handle(rollout::Rollout::Interrupt{"cancelled"}), IsEmpty());
  journal_ = begun;
  rollout_.reset();
  EXPECT_THAT(Handle(rollout::Rollout::Interrupt{"cancelled"}),
              ElementsAre("undo", "dropped 0", "end"));
}

TEST_F(RolloutTest, LostMachineIsTriedForAWhileAndThenPlannedAround) {
  Add(Step::KIND_START);
  Tick();
  const rollout::Rollout::StepEnded away = {.status = absl::UnavailableError("away"),
                                            .machine_lost = true};
  EXPECT_THAT(Handle(away), IsEmpty());
  now_ += rollout::Rollout::kRetryPeriod;
  EXPECT_THAT(Tick(), ElementsAre("run 0"));
  EXPECT_THAT(Handle(away), ElementsAre("dropped 0", "replan"));
}

TEST_F(RolloutTest, WaitsOutADelayAndLimitsStepsPerEngine) {
  *Add(Step::KIND_WAIT).mutable_duration() = ToProto(absl::Seconds(5));
  for (int n = 0; n <= rollout::Rollout::kEngineStepsPerMachine; ++n) Add(Step::KIND_START, {0});
  EXPECT_THAT(Tick(), IsEmpty());
  EXPECT_EQ(rollout_->NextTick(), now_ += absl::Seconds(5));
  EXPECT_EQ(Tick().size(), 1 + rollout::Rollout::kEngineStepsPerMachine);
  EXPECT_THAT(Done(1), ElementsAre("done 1", "run 9"));
}

}  // namespace
}  // namespace uc::testing

#include "tools/uc-aws/watch/watcher.h"

#include <list>

#include "absl/strings/str_cat.h"
#include "tests/base/fakes/testing.h"
#include "tests/tools/uc-aws/api/fakes/fake_aws.h"
#include "tests/tools/uc-aws/watch/messages.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/upkeep.pb.h"

namespace uc::aws {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// A cluster in memory. It starts with the machines m1, m2 and m3, on the instances i-1, i-2 and
// i-3.
class FakeCluster : public Cluster {
 public:
  FakeCluster() {
    for (int number = 1; number <= 3; ++number) Join(number);
  }

  Machine& Join(int number) {
    const std::string name = absl::StrCat("m", number);
    return machines[name] = {name, name, absl::StrCat("i-", number), true, true};
  }

  absl::StatusOr<std::vector<Machine>> ListMachines() override {
    UC_RETURN_IF_ERROR(fault);
    std::vector<Machine> all;
    for (const auto& [id, machine] : machines) all.push_back(machine);
    return all;
  }

  absl::Status Cordon(const std::string& id, const std::string& reason) override {
    UC_RETURN_IF_ERROR(fault);
    std::optional<std::string>& cordon = machines.at(id).cordon;
    if (!cordon || !reason.empty()) cordon = reason;
    return absl::OkStatus();
  }

  absl::Status Uncordon(const std::string& id) override {
    UC_RETURN_IF_ERROR(fault);
    machines.at(id).cordon.reset();
    return absl::OkStatus();
  }

  absl::StatusOr<DrainResult> Drain(const std::string& id, const Step& step,
                                    const Cancellation& cancellation) override {
    if (cancellation.cancelled()) return absl::CancelledError("interrupted");
    UC_RETURN_IF_ERROR(Cordon(id, step.text));
    changes.push_back("drain " + id);
    return drains.contains(id) ? drains.at(id) : DrainResult();
  }

  absl::Status Remove(const std::string& id, const Cancellation&) override {
    UC_RETURN_IF_ERROR(fault);
    changes.push_back("remove " + id);
    machines.erase(id);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Note>> ListNotes(const std::string&) override {
    UC_RETURN_IF_ERROR(fault);
    std::vector<Note> all;
    for (const auto& [key, note] : notes) all.push_back(note);
    std::exchange(after_listing, [] {})();
    return all;
  }

  absl::StatusOr<uint64_t> PutNote(const Note& note, absl::Duration) override {
    UC_RETURN_IF_ERROR(fault);
    if (notes[note.key].version != note.version) return absl::AbortedError("changed");
    notes[note.key] = {note.key, note.value, ++writes};
    if (lose_replies && writes % 2 == 0) return absl::UnavailableError("the reply was lost");
    return writes;
  }

  std::map<std::string, Machine> machines;
  std::map<std::string, absl::StatusOr<DrainResult>> drains;
  std::map<std::string, Note> notes;
  std::vector<std::string> changes;
  uint64_t writes = 0;
  absl::Status fault;
  bool lose_replies = false;
  // Runs once, at the end of the next ListNotes.
  std::function<void()> after_listing = [] {};
};

// Runs any number of watchers against one fake account and one fake cluster, on one thread and in
// simulated time.
class WatcherTest : public ::testing::Test {
 protected:
  struct Process {
    std::unique_ptr<Watcher> watcher;
    std::vector<std::function<void()>> calls;
  };

  WatcherTest() { aws_.groups["web"][hook_] = {"web", hook_, kTerminating, "", kHookTimeout}; }

  Process& Start() {
    Process& process = processes_.emplace_back();
    const auto log = [this](const std::string& line) { log_ += line + "\n"; };
    process.watcher = std::make_unique<Watcher>(
        WatcherDependencies{
            .aws = aws_,
            .cluster = cluster_,
            .watcher_name = absl::StrCat("w", ++started_),
            .timing = timing_,
            .now = [this] { return aws_.now; },
            .spawn = [&process](const auto& call) { process.calls.push_back(call); },
            .info = log,
            .warn = log},
        Owner{"shop", "id"}, queue_);
    return process;
  }

  void RunOnce(Process& process) {
    const auto messages = aws_.Receive("queue", VisibilityTimeout(timing_), Cancellation::Never());
    for (const Message& message : messages.value_or(std::vector<Message>()))
      process.watcher->Accept(message);
    process.watcher->Tick();
    if (slow_) return;
    for (const auto& call : std::exchange(process.calls, {})) call();
  }

  void RunFor(int seconds) {
    for (const absl::Time end = aws_.now + absl::Seconds(seconds); aws_.now < end;) {
      for (Process& process : processes_) RunOnce(process);
      aws_.now += absl::Seconds(seconds > 100 ? 4 : 1);
    }
  }

  void Send(const Json& message) { aws_.Send(message.dump()); }

  LifecycleAction StartLifecycleAction(const std::string& instance,
                                       const std::string& transition = kTerminating) {
    LifecycleAction action = {"web", hook_, instance, "token-" + instance};
    aws_.StartAction(action);
    Send(Lifecycle(Direct(action, transition), aws_.now));
    return action;
  }

  Machine& machine(const std::string& id) { return cluster_.machines.at(id); }

  const std::string hook_ = "shop-id-terminate";
  WatchedQueue queue_ = {"queue"};
  FakeAws aws_;
  FakeCluster cluster_;
  Timing timing_ = {.linger = absl::ZeroDuration()};
  // While this is true, no drain or removal ends.
  bool slow_ = false;
  std::list<Process> processes_;
  int started_ = 0;
  std::string log_;
};

TEST_F(WatcherTest, ATerminationIsDrainedThenCompletedThenDeletedThenRemoved) {
  Start();
  slow_ = true;
  cluster_.drains["m2"] = DrainResult{.volumes_left = {"shop_data"}};
  StartLifecycleAction("i-2");
  RunFor(100);
  EXPECT_EQ(machine("m2").cordon, "uc-aws: termination of i-2");
  EXPECT_EQ(aws_.ResultOf("i-2"), "");
  EXPECT_EQ(aws_.MessageCount(), 1);
  EXPECT_THAT(aws_.Receive("queue", absl::Seconds(1), Cancellation::Never()).value(), IsEmpty());
  EXPECT_EQ(aws_.Count("Heartbeat"), 2);

  slow_ = false;
  aws_.faults["Complete"] = absl::UnavailableError("Throttling");
  RunFor(10);
  EXPECT_EQ(aws_.Count("DeleteMessage"), 0);
  aws_.faults.clear();
  RunFor(20);
  EXPECT_EQ(aws_.ResultOf("i-2"), "CONTINUE");
  EXPECT_EQ(aws_.MessageCount(), 0);
  EXPECT_THAT(log_, HasSubstr("m2 (i-2): the volume shop_data is left behind"));

  const uint64_t writes = cluster_.writes;
  Send(State("i-1", "pending", aws_.now));
  RunFor(100);
  EXPECT_EQ(cluster_.writes, writes);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2"));
  machine("m2").up = false;
  Send(State("i-2", "terminated", aws_.now));
  RunFor(3);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2", "remove m2"));
  EXPECT_THAT(log_, HasSubstr("these volumes went with it: shop_data"));
}

TEST_F(WatcherTest, AnotherResumesAfterTheMessageHasExpiredAndTheFirstIsKilled) {
  Start();
  slow_ = true;
  StartLifecycleAction("i-2");
  RunFor(600);
  ASSERT_EQ(aws_.MessageCount(), 0);
  processes_.clear();
  slow_ = false;
  Start();
  RunFor(14);
  EXPECT_EQ(aws_.ResultOf("i-2"), "");
  RunFor(4);
  EXPECT_EQ(aws_.ResultOf("i-2"), "CONTINUE");
}

TEST_F(WatcherTest, AWatcherThatDiesWithItsMachineLeavesTheRemovalToAnother) {
  Start();
  StartLifecycleAction("i-2");
  RunFor(3);
  processes_.clear();
  machine("m2").up = false;
  Start();
  RunFor(29);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2"));
  RunFor(3);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2", "remove m2"));
}

TEST_F(WatcherTest, AStoppedWatcherHandsOverAtOnce) {
  slow_ = true;
  Process& first = Start();
  StartLifecycleAction("i-2");
  RunFor(2);
  first.watcher->Stop();
  processes_.clear();
  slow_ = false;
  Start();
  RunFor(2);
  EXPECT_EQ(aws_.ResultOf("i-2"), "CONTINUE");
  EXPECT_EQ(aws_.MessageCount(), 0);
}

TEST_F(WatcherTest, TwoWatchersWithTheSameActionDoEachThingOnce) {
  Process& first = Start();
  Process& second = Start();
  slow_ = true;
  const LifecycleAction action = StartLifecycleAction("i-2");
  // The second watcher records and claims the action between the first watcher's read and write.
  cluster_.after_listing = [&] {
    Send(BySns(Direct(action)));
    RunOnce(second);
  };
  RunOnce(first);
  aws_.calls.clear();
  RunFor(100);
  EXPECT_EQ(aws_.MessageCount(), 2);
  slow_ = false;
  RunFor(3);
  Send(Direct(action));
  RunFor(2);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2"));
  EXPECT_EQ(aws_.Count("Heartbeat"), 1);
  EXPECT_EQ(aws_.Count("Complete"), 1);
  EXPECT_EQ(aws_.MessageCount(), 0);
}

TEST_F(WatcherTest, AWatcherThatFrozeGivesUpWhatAnotherHasTaken) {
  slow_ = true;
  Start();
  StartLifecycleAction("i-2");
  RunFor(2);
  std::list<Process> frozen = std::exchange(processes_, {});
  Start();
  RunFor(20);
  processes_.splice(processes_.begin(), frozen);
  slow_ = false;
  RunFor(40);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2"));
  EXPECT_EQ(aws_.Count("Complete"), 1);
  EXPECT_EQ(aws_.MessageCount(), 0);
}

TEST_F(WatcherTest, IrrelevantMessagesAreDeletedAndBlockNothing) {
  Start();
  aws_.groups["theirs"]["hook"] = {"theirs", "hook"};
  for (const char* body : {"", "{", "[]", R"({"source": "aws.ec2", "detail": 1})"}) aws_.Send(body);
  Send({{"Event", "autoscaling:TEST_NOTIFICATION"}});
  StartLifecycleAction("i-9");
  Send(Spot("i-8", "terminate", aws_.now));
  Send(Direct({"theirs", "hook", "i-7", "t"}, kLaunching));
  Send(Direct({"deleted", "hook", "i-6", "t"}, kLaunching));
  cluster_.notes["uc-aws/i-1"] = {"uc-aws/i-1", "damaged", 1};
  StartLifecycleAction("i-1");
  RunFor(3);
  EXPECT_EQ(aws_.MessageCount(), 0);
  EXPECT_EQ(aws_.ResultOf("i-1"), "CONTINUE");
  EXPECT_EQ(aws_.Count("Complete"), 1);
  EXPECT_EQ(cluster_.notes.size(), 1);
}

TEST_F(WatcherTest, ThrottlingOfAnyCallOnlyDelays) {
  Start();
  int number = 3;
  for (const char* call :
       {"Receive", "HideMessage", "DeleteMessage", "Heartbeat", "Complete", "ListHooks"}) {
    const std::string instance = cluster_.Join(++number).instance;
    aws_.faults[call] = absl::UnavailableError("Throttling");
    slow_ = true;
    StartLifecycleAction(instance);
    RunFor(40);
    slow_ = false;
    RunFor(40);
    aws_.faults.clear();
    RunFor(25);
    EXPECT_EQ(aws_.ResultOf(instance), "CONTINUE") << call;
    EXPECT_EQ(aws_.MessageCount(), 0) << call;
    EXPECT_EQ(cluster_.changes.size(), number - 3) << call;
  }
}

TEST_F(WatcherTest, OnlyAValidationErrorEndsTheHeartbeats) {
  Start();
  slow_ = true;
  StartLifecycleAction("i-2");
  aws_.faults["Heartbeat"] = absl::PermissionDeniedError("AccessDenied");
  RunFor(200);
  aws_.faults.clear();
  RunFor(400);
  EXPECT_EQ(aws_.ResultOf("i-2"), "");
  aws_.faults["Heartbeat"] = absl::InvalidArgumentError("ValidationError");
  const size_t sent = aws_.Count("Heartbeat");
  RunFor(400);
  EXPECT_EQ(aws_.Count("Heartbeat"), sent + 1);
  slow_ = false;
  RunFor(60);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2"));
  EXPECT_EQ(aws_.Count("Complete"), 1);
}

TEST_F(WatcherTest, HeartbeatsKeepToTheirFlagsAndWarnOfAShortHook) {
  timing_.heartbeat_interval = absl::Seconds(30);
  timing_.heartbeat_until = absl::Seconds(70);
  Start();
  slow_ = true;
  StartLifecycleAction("i-1");
  RunFor(100);
  EXPECT_EQ(aws_.Count("Heartbeat"), 3);
  EXPECT_THAT(log_, Not(HasSubstr("not below")));
  aws_.groups["web"][hook_].timeout = absl::Seconds(30);
  StartLifecycleAction("i-2");
  RunFor(1);
  EXPECT_THAT(log_, HasSubstr("not below the timeout of the hook shop-id-terminate, 30s"));
}

TEST_F(WatcherTest, InstancesAreHeldWhileTheClusterCannotBeAsked) {
  Start();
  slow_ = true;
  StartLifecycleAction("i-1");
  RunFor(2);
  cluster_.fault = absl::UnavailableError("no quorum");
  StartLifecycleAction("i-2");
  RunFor(600);
  cluster_.fault = absl::OkStatus();
  cluster_.lose_replies = true;
  slow_ = false;
  RunFor(20);
  EXPECT_EQ(aws_.ResultOf("i-1"), "CONTINUE");
  EXPECT_EQ(aws_.ResultOf("i-2"), "CONTINUE");
}

TEST_F(WatcherTest, ADrainThatFailsIsRetriedForAWhileAndHoldsUpNoOther) {
  Start();
  cluster_.drains["m1"] = DrainResult{.failed = {"web.shop/1: no room"}};
  cluster_.drains["m2"] = absl::UnavailableError("restarting");
  for (const char* instance : {"i-1", "i-2", "i-3"}) StartLifecycleAction(instance);
  RunFor(2);
  EXPECT_EQ(aws_.ResultOf("i-3"), "CONTINUE");
  RunFor(590);
  EXPECT_EQ(aws_.ResultOf("i-1"), "");
  RunFor(40);
  EXPECT_EQ(aws_.ResultOf("i-1"), "CONTINUE");
  EXPECT_THAT(log_, HasSubstr("not moved: web.shop/1: no room"));
  EXPECT_EQ(aws_.ResultOf("i-2"), "");
}

TEST_F(WatcherTest, AnInstanceIsHeldWhileTheQuorumNeedsItsVote) {
  v1::ListMachinesResponse list;
  const auto add = [&](const char* id) {
    auto* entry = list.add_machines();
    entry->mutable_machine()->set_id(id);
    entry->set_critical(true);
    return entry;
  };
  auto* leaving = add("m2");
  // The last machine has no other machine to hand its vote to, so its drain does not fail.
  EXPECT_THAT(MakeDrainResult("m2", {}, list).failed, IsEmpty());
  add("m1");
  cluster_.drains["m2"] = MakeDrainResult("m2", {}, list);
  Start();
  StartLifecycleAction("i-2");
  // This is longer than the hook's timeout.
  RunFor(400);
  EXPECT_EQ(aws_.Count("Complete"), 0);
  EXPECT_EQ(aws_.ResultOf("i-2"), "");
  EXPECT_THAT(log_, HasSubstr("not moved: its vote"));

  leaving->set_critical(false);
  cluster_.drains["m2"] = MakeDrainResult("m2", {}, list);
  RunFor(25);
  EXPECT_EQ(aws_.ResultOf("i-2"), "CONTINUE");
}

TEST_F(WatcherTest, AForeignHookIsCompletedOnlyIfItWasPointedAtTheQueue) {
  for (const char* group : {"web", "unnamed"})
    aws_.groups[group]["backup"] = {group, "backup", kTerminating, "", kHookTimeout};
  const struct {
    const char* group;
    const char* hook;
    const char* transition;
    bool broadcast;
    bool queue_given;
    bool completed;
  } cases[] = {
      {"web", "backup", kTerminating, true, false, false},
      {"web", "backup", kTerminating, true, true, false},
      {"web", "backup", kLaunching, true, false, false},
      {"web", "backup", kTerminating, false, false, true},
      {"web", "backup", kLaunching, false, false, true},
      {"unnamed", "backup", kTerminating, true, false, false},
      {"unnamed", "backup", kTerminating, true, true, true},
      {"web", "unlisted", kTerminating, true, false, true},
      {"deleted", "backup", kTerminating, true, false, true},
  };
  int number = 3;
  for (const auto& one : cases) {
    const LifecycleAction action = {one.group, one.hook, cluster_.Join(++number).instance, "t"};
    queue_.from_flag = one.queue_given;
    processes_.clear();
    aws_.calls.clear();
    Start();
    aws_.StartAction(action);
    const Json direct = Direct(action, one.transition);
    Send(one.broadcast ? Lifecycle(direct, aws_.now) : direct);
    RunFor(3);
    EXPECT_EQ(aws_.Count("Complete"), one.completed) << number;
    EXPECT_EQ(aws_.MessageCount(), 0) << number;
  }
}

TEST_F(WatcherTest, ALaunchWaitsUntilItsMachineIsReady) {
  Start();
  StartLifecycleAction("i-4", kLaunching);
  RunFor(400);
  cluster_.Join(4).ready = false;
  RunFor(10);
  EXPECT_EQ(aws_.ResultOf("i-4"), "");
  machine("m4").ready = true;
  RunFor(1);
  EXPECT_EQ(aws_.ResultOf("i-4"), "CONTINUE");
  EXPECT_THAT(cluster_.changes, IsEmpty());
}

TEST_F(WatcherTest, AStoppedInstanceComesBackWhenItRunsAndARepeatDoesNotUndoThat) {
  Start();
  const Json stopping = State("i-2", "stopping", aws_.now);
  Send(stopping);
  RunFor(3);
  machine("m2").up = false;
  Send(State("i-2", "running", aws_.now));
  RunFor(50);
  EXPECT_EQ(machine("m2").cordon, "uc-aws: stop of i-2");
  machine("m2").up = true;
  RunFor(1);
  Send(stopping);
  RunFor(3);
  EXPECT_EQ(machine("m2").cordon, std::nullopt);
  EXPECT_THAT(cluster_.changes, ElementsAre("drain m2"));
}

TEST_F(WatcherTest, AnUncordonByHandStands) {
  Start();
  cluster_.drains["m2"] = DrainResult{.failed = {"no room"}};
  Send(Rebalance("i-2", aws_.now));
  RunFor(1);
  machine("m2").cordon.reset();
  RunFor(50);
  EXPECT_EQ(machine("m2").cordon, std::nullopt);
  Send(Spot("i-2", "terminate", aws_.now));
  RunFor(1);
  EXPECT_EQ(machine("m2").cordon, "uc-aws: spot interruption of i-2");
  EXPECT_THAT(cluster_.changes, Not(Contains("remove m2")));
}

}  // namespace
}  // namespace uc::aws

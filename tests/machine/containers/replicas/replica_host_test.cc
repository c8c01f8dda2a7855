#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/synchronization/notification.h"
#include "tests/machine/containers/replicas/host_fixture.h"
#include "tests/machine/host/process/fakes/sandbox.h"
#include "uc/v1/volume_task.pb.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

TEST_F(ReplicaHostTest, RestartsACrashedContainerAndTellsOneMonitorCommand) {
  ASSERT_EQ(Execute("start").failure(), "");
  engine_.Crash(kName);
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(Execute("monitor", "store_revision: 1").failure(),
              "exited with code 1 soon after it became ready");
  }
  EXPECT_EQ(Execute("monitor", "store_revision: 2 duration {}").failure(), "");
  EXPECT_TRUE(Publishes(Status::STATE_RUNNING, 1));
}

TEST_F(ReplicaHostTest, MonitorOfALongReadyReplicaWatchesFromNow) {
  ASSERT_EQ(Execute("start").failure(), "");
  Boot();
  auto watch = ExecuteAsync("monitor", "duration { seconds: 3600 }");
  while (watch.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
    engine_.Crash(kName);
  EXPECT_THAT(watch.get().failure(), StartsWith("exited with code 1"));
}

TEST_F(ReplicaHostTest, MakesAgainAContainerThatWasRemovedByHand) {
  ASSERT_EQ(Execute("start").failure(), "");
  const Status before = host_->List().at(0).status;
  ASSERT_OK(engine_.RemoveContainer(kName));
  EXPECT_TRUE(Publishes([&](const Status& status) {
    return status.state() == Status::STATE_RUNNING &&
           status.container_id() != before.container_id() && status.address() == before.address();
  }));
}

TEST_F(ReplicaHostTest, RetirementSurvivesARestartThoughTheStoreNeverHeardOfIt) {
  ASSERT_EQ(Execute("start").failure(), "");
  Execute("stop");
  Boot();
  EXPECT_EQ(Execute("start").failure(), "was stopped");
  EXPECT_FALSE(Runs());
}

TEST_F(ReplicaHostTest, RemovesWhatTheStoreDroppedWhileItWasAway) {
  ASSERT_EQ(Execute("start").failure(), "");
  host_->Halt();
  cluster_.Delete(store::keys::kReplicas + kName);
  Boot();
  EXPECT_TRUE(Publishes([](const Status& status) { return status.name().empty(); }));
  EXPECT_FALSE(engine_.InspectContainer(kName).ok());
}

TEST_F(ReplicaHostTest, KeepsAContainerWhoseRecordItCannotRead) {
  ASSERT_EQ(Execute("start").failure(), "");
  host_->Halt();
  const store::Key key = store::keys::kReplicas + kName;
  cluster_.Delete(key);
  ASSERT_OK(cluster_.mirror->Commit({.puts = {{key, "nonsense"}}}));
  Boot();
  EXPECT_EQ(Execute("check").failure(), "");
  EXPECT_TRUE(Runs());
}

TEST_F(ReplicaHostTest, FirstRunThatEndsIsAFailureUntilItsNextGeneration) {
  engine_.SetStart(FakeEngine::Start::kExits);
  EXPECT_EQ(Execute("start").failure(), "exited with code 1 before it became ready");
  engine_.SetStart(FakeEngine::Start::kRuns);
  EXPECT_EQ(Execute("start").output(), "last words");
  EXPECT_FALSE(Runs());
  SetReplica("life: 1");
  EXPECT_EQ(Execute("start", "generation: 1").failure(), "");
  EXPECT_EQ(Execute("monitor", "generation: 1 duration {}").failure(), "");
}

TEST_F(ReplicaHostTest, FirstRunThatIsRefusedGivesTheEnginesReason) {
  engine_.SetStart(FakeEngine::Start::kIsRefused);
  EXPECT_EQ(Execute("start", "no_wait: true").failure(),
            "could not start: port is already allocated");
}

TEST_F(ReplicaHostTest, TheEnginesReasonRepeatsNoSecretLogOption) {
  SetSpec(R"(container { logging { options { key: "token" value: "already\n" }
                                   options { key: "tag" value: "port" }
                                   secret_options { key: "token" value: "key" } } })");
  engine_.SetStart(FakeEngine::Start::kIsRefused);
  EXPECT_EQ(Execute("start", "no_wait: true").failure(),
            "could not start: port is (hidden) allocated");
}

TEST_F(ReplicaHostTest, CommandsForAnEarlierGenerationChangeNothing) {
  Execute("start");
  Execute("stop");
  ASSERT_OK(engine_.RemoveContainer(kName));
  SetReplica("life: 1");
  ASSERT_EQ(Execute("start", "generation: 1").failure(), "");
  Execute("stop");
  Execute("remove");
  EXPECT_EQ(Execute("start").failure(), "was stopped");
  EXPECT_EQ(Execute("check", "generation: 1").failure(), "");
  EXPECT_THAT(Verbs(), ElementsAre("start", "SIGTERM", "start"));
}

TEST_F(ReplicaHostTest, RemovalIsFinal) {
  Execute("start");
  Execute("remove");
  Boot();
  SetReplica("life: 1");
  EXPECT_EQ(Execute("start", "generation: 1").failure(), "was stopped");
  EXPECT_FALSE(engine_.InspectContainer(kName).ok());
}

TEST_F(ReplicaHostTest, LateStartCommandStartsNothing) {
  SetReplica("phase: PHASE_RETIRED");
  EXPECT_EQ(Execute("start").failure(), "was stopped");
  EXPECT_EQ(Execute("start", "", kNext).failure(), "was stopped");
  EXPECT_THAT(Verbs(), IsEmpty());
}

TEST_F(ReplicaHostTest, NewGenerationFinishesAStopFirstAndARestartDoesNotCutItShort) {
  SetSpec(R"(container { stop_signal: "SIGINT" stop_grace_period { seconds: 3600 } })");
  engine_.IgnoreSignals();
  Execute("start");
  EXPECT_THAT(Execute("stop", "no_wait: true").detail(), StartsWith("has up to 59m"));
  EXPECT_TRUE(Publishes(Status::STATE_STOPPING));
  Boot();
  SetReplica("life: 1");
  auto start = ExecuteAsync("start", "generation: 1");
  EXPECT_EQ(start.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  engine_.Crash(kName, 0);
  EXPECT_EQ(start.get().failure(), "");
  EXPECT_THAT(Verbs(), ElementsAre("start", "SIGINT", "start"));
}

TEST_F(ReplicaHostTest, RunsHooksAroundARunAndKillsAfterTheGracePeriod) {
  SetSpec(
      R"(container { stop_grace_period { nanos: 1000000 } post_start { command { values: "hello" } } pre_stop { command { values: "bye" } } })");
  engine_.IgnoreSignals();
  Execute("start");
  Execute("stop");
  EXPECT_THAT(engine_.Actions(),
              ElementsAre(StartsWith("start"), HasSubstr("hello"), HasSubstr("bye"),
                          StartsWith("SIGTERM"), StartsWith("SIGKILL")));
  engine_.SetExec({2, "no"});
  SetReplica("life: 1");
  EXPECT_EQ(Execute("start", "generation: 1").failure(),
            R"(failed in its post_start command: exited 2: "no")");
}

TEST_F(ReplicaHostTest, LeavingReplicaIsDeletedFromTheStoreOnceItHasEnded) {
  SetSpec(kSlowStop);
  engine_.IgnoreSignals();
  Execute("start");
  SetReplica("phase: PHASE_LEAVING");
  SetReplica("phase: PHASE_LEAVING", kNext);
  EXPECT_TRUE(Publishes(Status::STATE_STOPPING));
  EXPECT_TRUE(cluster_.View().replicas.rows.contains(kName));
  engine_.Crash(kName, 0);
  EXPECT_TRUE(cluster_.Reaches([](const store::ClusterView& view) {
    return view.replicas.rows.empty() && view.statuses.rows.empty();
  }));
  EXPECT_FALSE(engine_.InspectContainer(kName).ok());
}

TEST_F(ReplicaHostTest, RewritesAStatusThatALateRequestHasPutBack) {
  ASSERT_EQ(Execute("start").failure(), "");
  ASSERT_TRUE(Publishes(Status::STATE_RUNNING));
  const auto [id, row] = *cluster_.View().statuses.rows.begin();
  Status old = row.value;
  old.set_state(Status::STATE_STARTING);
  cluster_.Put(store::keys::kStatuses + id, old);
  EXPECT_TRUE(Publishes(Status::STATE_RUNNING));
}

TEST_F(ReplicaHostTest, KeepsTryingAfterReportingAFailedFirstRun) {
  SetReplica("keep_trying: true");
  engine_.SetStart(FakeEngine::Start::kExits);
  EXPECT_EQ(Execute("start").failure(), "exited with code 1 before it became ready");
  EXPECT_EQ(Execute("start", "no_wait: true").failure(), "");
  engine_.SetStart(FakeEngine::Start::kRuns);
  EXPECT_EQ(Execute("check").failure(), "");
  EXPECT_TRUE(Runs());
}

TEST_F(ReplicaHostTest, UnhealthyReplicaIsUnroutedAndRestarted) {
  SetSpec(kChecked);
  Execute("start");
  engine_.SetExec({1, "no database\n"});
  engine_.MarkUnhealthy(kName);
  EXPECT_EQ(
      Execute("monitor", "duration { seconds: 60 }").failure(),
      R"(turned unhealthy soon after it became ready; its last health check exited 1: "no database")");
  EXPECT_TRUE(Publishes(Status::STATE_STARTING, 1));
  engine_.SetExec({});
  EXPECT_TRUE(Publishes(Status::STATE_RUNNING, 1));
}

TEST_F(ReplicaHostTest, CheckProbesForReal) {
  SetSpec(kChecked);
  Execute("start");
  engine_.SetExec({1, ""});
  auto check = ExecuteAsync("check");
  EXPECT_EQ(check.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  engine_.SetExec({});
  EXPECT_EQ(check.get().failure(), "");
}

TEST_F(ReplicaHostTest, ExitingZeroCompletesUnlessTheEngineCausedIt) {
  SetSpec("container { restart { condition: CONDITION_ON_FAILURE } }");
  Execute("start");
  engine_.Restart(0);
  EXPECT_TRUE(Publishes(Status::STATE_RUNNING, 1));
  Execute("monitor");
  engine_.Crash(kName, 0);
  EXPECT_TRUE(Publishes(Status::STATE_COMPLETED, 1));
  engine_.Restart(0);
  Boot();
  for (const char* kind : {"start", "monitor", "check"})
    EXPECT_EQ(Execute(kind).failure(), "") << kind;
  EXPECT_THAT(Verbs(), ElementsAre("start", "start"));
}

TEST_F(ReplicaHostTest, ExitingZeroFailsAReplicaThatIsMeantToServe) {
  SetSpec("container { restart { condition: CONDITION_NEVER } }");
  SetReplica("ports { protocol: PROTOCOL_UDP container_port: 53 }");
  Execute("start");
  engine_.Crash(kName, 0);
  EXPECT_EQ(Execute("monitor").failure(), "exited with code 0 soon after it became ready");
  EXPECT_THAT(Execute("check").failure(), ::testing::HasSubstr("is not to be restarted"));
}

TEST_F(ReplicaHostTest, GivesUpAfterItsAttempts) {
  SetSpec("container { restart { condition: CONDITION_ON_FAILURE max_attempts: 2 } }");
  Execute("start");
  engine_.SetStart(FakeEngine::Start::kExits);
  engine_.Crash(kName);
  EXPECT_TRUE(Publishes(Status::STATE_STOPPED, 2));
  const v1::CommandResult result = Execute("check");
  EXPECT_EQ(result.failure(), "is not ready, and is not to be restarted: it exited with code 1");
  EXPECT_EQ(result.output(), "last words");
}

TEST_F(ReplicaHostTest, JobRunsOnceAndKeepsItsResult) {
  auto job = BeginJob();
  engine_.Crash(kName, 0);
  EXPECT_EQ(job.get().failure(), "");
  EXPECT_TRUE(Publishes(Status::STATE_COMPLETED));
  SetReplica("role: ROLE_JOB phase: PHASE_RETIRED");
  ASSERT_OK(engine_.RemoveContainer(kName));
  engine_.Restart(0);
  Boot();
  EXPECT_EQ(Execute("run_job").failure(), "");
  EXPECT_THAT(Verbs(), ElementsAre("start"));
}

TEST_F(ReplicaHostTest, JobThatEndsWhileTheDaemonIsAwayHasItsResult) {
  SetReplica("role: ROLE_JOB");
  Cancellation gone;
  gone.Cancel();
  EXPECT_FALSE(host_->RunJob(FromText<v1::MachineCommand>("run_job: 'shop.web.1.r1'"), gone).ok());
  ASSERT_TRUE(Publishes(Status::STATE_RUNNING));
  host_->Halt();
  engine_.Crash(kName, 3);
  Boot();
  EXPECT_EQ(Execute("run_job").ShortDebugString(),
            R"(failure: "exited with code 3" output: "last words")");
  EXPECT_THAT(Verbs(), ElementsAre("start"));
}

TEST_F(ReplicaHostTest, JobThatIsCutShortHasAnUnknownResult) {
  const std::map<std::string, std::function<void(const std::string&)>> cuts = {
      {"was interrupted", [&](const auto&) { engine_.Restart(0); }},
      {"was removed", [&](const auto& name) { EXPECT_OK(engine_.RemoveContainer(name)); }},
      {"was killed", [&](const auto& name) { engine_.Crash(name, 137); }},
      {"was stopped", [&](const auto& name) { Execute("stop", "", name); }}};
  for (const auto& [failure, cut] : cuts) {
    const std::string name = failure.substr(4);
    SetReplica("role: ROLE_JOB", name);
    auto job = ExecuteAsync("run_job", "", name);
    ASSERT_TRUE(Publishes(
        [](const Status& status) { return status.state() == Status::STATE_RUNNING; }, name));
    cut(name);
    for (const v1::CommandResult& result : {job.get(), Execute("run_job", "", name)}) {
      EXPECT_THAT(result.failure(), StartsWith(failure));
      EXPECT_TRUE(result.unknown());
    }
  }
  EXPECT_EQ(std::ranges::count(Verbs(), "start"), cuts.size());
}

TEST_F(ReplicaHostTest, HookIsLaidOverTheServiceAndStoppedAtItsLimit) {
  SetSpec(
      R"(container { user: "app" environment { key: "A" value: "1" } healthcheck { test: ["CMD", "x"] } }
             pre_deploy { user: "root" command { values: "migrate" } })");
  SetReplica("role: ROLE_HOOK ports { mode: MODE_HOST container_port: 80 }");
  EXPECT_EQ(Execute("run_job", "duration { nanos: 5000000 }").ShortDebugString(),
            R"(failure: "did not finish in 5ms" output: "last words")");
  EXPECT_FALSE(Runs());
  const docker::ContainerConfig config = engine_.ConfigOf(kName);
  EXPECT_EQ(config.spec.user(), "root");
  EXPECT_THAT(config.spec.command().values(), ElementsAre("migrate"));
  EXPECT_THAT(config.spec.healthcheck().test(), ElementsAre("NONE"));
  EXPECT_EQ(config.spec.environment().at("A"), "1");
  EXPECT_EQ(config.spec.environment().at("UNCLOUD_HOOK_PRE_DEPLOY"), "true");
  EXPECT_THAT(config.host_ports, IsEmpty());
}

TEST_F(ReplicaHostTest, OutputComesInWholeLinesUntilTheEnd) {
  auto job = BeginJob();
  engine_.SetOutput("one\ntw");
  auto request = FromText<v1::ReadOutputRequest>("replica: 'shop.web.1.r1'");
  ASSERT_OK_AND_ASSIGN(const auto first, host_->ReadOutput(request));
  EXPECT_EQ(first.text(), "one\n");
  engine_.Crash(kName, 0);
  request.set_offset(first.offset());
  EXPECT_EQ(host_->ReadOutput(request).value().text(), "tw");
  engine_.SetOutput(std::string(300 << 10, 'x'));
  EXPECT_EQ(host_->ReadOutput(request).value().text().size(), 256 << 10);
}

TEST_F(ReplicaHostTest, SlotKeepsItsVolumesAndNeverHasTwoWriters) {
  SetSpec(R"(container { stop_grace_period { seconds: 3600 }
      mounts { type: TYPE_VOLUME target: "/cache/" }
      mounts { type: TYPE_TMPFS target: "/tmp" }
      mounts { type: TYPE_VOLUME source: "shared" target: "/shared" read_only: true volume { driver: "nfs" } } })");
  engine_.SetImageVolumes({"/cache", "/tmp", "/var/db"});
  engine_.IgnoreSignals();
  Execute("start");
  const auto volumes = host_->List().at(0).status.writable_volumes();
  EXPECT_THAT(volumes,
              ElementsAre(StartsWith("shop.web.1.cache-"), StartsWith("shop.web.1.var-db-")));
  EXPECT_EQ(engine_.InspectVolume("shared").value().driver(), "nfs");
  EXPECT_EQ(engine_.InspectVolume("shared").value().labels().at("uc.project"), "shop");

  SetReplica("phase: PHASE_RETIRED");
  SetReplica("", kNext);
  auto start = ExecuteAsync("start", "", kNext);
  EXPECT_TRUE(Publishes(
      [&](const Status& status) { return std::ranges::equal(status.writable_volumes(), volumes); },
      kNext));
  EXPECT_EQ(start.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  EXPECT_FALSE(Runs(kNext));
  engine_.Crash(kName, 0);
  EXPECT_EQ(start.get().failure(), "");
}

TEST_F(ReplicaHostTest, AStopDoesNotFailWithTheErrorOfTheRestartThatItOvertakes) {
  const auto may_stop = std::make_shared<absl::Notification>();
  on_observed_ = [=](const replicas::ObservedStatus& observed) {
    if (observed.record.goal() == v1::LocalReplica::GOAL_STOP && observed.start_error.empty())
      may_stop->WaitForNotification();
  };
  ASSERT_EQ(Execute("start").failure(), "");
  const auto starting = std::make_shared<absl::Notification>();
  const auto go_on = std::make_shared<absl::Notification>();
  engine_.BeforeStart([=] {
    starting->Notify();
    go_on->WaitForNotification();
  });
  engine_.SetStart(FakeEngine::Start::kIsRefused);
  engine_.Crash(kName);
  starting->WaitForNotification();

  auto stop = ExecuteAsync("stop");
  EXPECT_TRUE(Eventually([&] {
    return database_->Load<v1::LocalReplica>(replicas::kLocalReplicaPrefix + std::string(kName))
               .value()
               ->goal() == v1::LocalReplica::GOAL_STOP;
  }));
  go_on->Notify();
  EXPECT_EQ(stop.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  may_stop->Notify();
  EXPECT_EQ(stop.get().failure(), "");
}

TEST_F(ReplicaHostTest, NeverMakesAnExternalVolumeNorOneThatItHasLost) {
  SetSpec(
      R"(container { mounts { type: TYPE_VOLUME source: "data" target: "/d" volume { external: true } } })");
  EXPECT_EQ(Execute("start").failure(),
            "could not start: the external volume data is not on that machine");
  SetSpec(R"(container { mounts { type: TYPE_VOLUME source: "data" target: "/d" } })");
  SetReplica("life: 1");
  ASSERT_EQ(Execute("start", "generation: 1").failure(), "");
  Execute("stop", "generation: 1");
  ASSERT_OK(engine_.RemoveContainer(kName));
  ASSERT_OK(engine_.RemoveVolume("data"));
  SetReplica("life: 2");
  EXPECT_EQ(Execute("start", "generation: 2").failure(),
            "could not start: its volume data is no longer on that machine");
}

// Returns the `files` field of a Mount in text format: a tar with one file, called "file".
std::string OneFile(const std::string& content, bool single) {
  const ScratchFolder folder;
  folder.Write("file", content);
  std::string tar;
  EXPECT_OK(volumes::PackTree(folder.path(), [&](absl::string_view piece) {
    tar.append(piece.data(), piece.size());
    return absl::OkStatus();
  }));
  return "files { archive: '" + absl::CEscape(tar) + (single ? "' single_file: true }" : "' }");
}

TEST_F(ReplicaHostTest, FilesAreBackAfterARebootAndGoWithTheContainer) {
  SetSpec("container { mounts { type: TYPE_FILES target: '/one' " + OneFile("page", true) + R"(}
      files { target: "/site.conf" content: "dark" }
      files { target: "/run/secrets/key" content: "\000\377\n" secret: true mode: 0400 } })");
  ASSERT_EQ(Execute("start").failure(), "");
  const auto mounts = engine_.ConfigOf(kName).spec.mounts();
  ASSERT_EQ(mounts.size(), 3);
  EXPECT_TRUE(std::ranges::all_of(mounts, &v1::Mount::read_only));
  EXPECT_EQ(ReadFile(mounts[0].source()).value(), "page");
  EXPECT_EQ(ReadFile(mounts[1].source()).value(), "dark");
  EXPECT_THAT(mounts[2].source(), StartsWith(folders_.run));

  ASSERT_OK(RemoveAll(folders_.run));
  engine_.Restart(255);
  ASSERT_TRUE(Publishes(Status::STATE_RUNNING, 1));
  EXPECT_EQ(ReadFile(mounts[2].source()).value(), std::string("\0\377\n", 3));
  EXPECT_EQ(std::filesystem::status(mounts[2].source()).permissions(),
            std::filesystem::perms(0400));
  Execute("remove");
  for (const v1::Mount& mount : mounts) EXPECT_FALSE(PathExists(mount.source())) << mount.target();
}

TEST_F(ReplicaHostTest, SeedFillsAVolumeOnce) {
  const auto seed = [&](const std::string& content) {
    SetSpec("container { mounts { type: TYPE_VOLUME source: 'db' target: '/app.db' " +
            OneFile(content, true) + "} }");
  };
  seed("first");
  ASSERT_EQ(Execute("start").failure(), "");
  seed("second");
  SetReplica("", kNext);
  ASSERT_EQ(Execute("start", "", kNext).failure(), "");
  const v1::Mount file = engine_.ConfigOf(kNext).spec.mounts(1);
  EXPECT_EQ(file.target(), "/app.db");
  EXPECT_TRUE(!file.read_only() && engine_.ConfigOf(kNext).spec.mounts(0).read_only());
  EXPECT_THAT(host_->List().at(1).status.writable_volumes(), ElementsAre("db"));
  EXPECT_EQ(ReadFile(file.source()).value(), "first");
  EXPECT_EQ(engine_.ListVolumes().value().size(), 1);
}

TEST_F(ReplicaHostTest, TellsTheStoreWhereEveryKindOfDataIsAndLeavesItsOwner) {
  cluster_.Put(store::keys::kVolumeLocations + store::keys::VolumeLocationId("data", "id-m1"),
               FromText<v1::VolumeLocation>("volume: 'data' project: 'owner'"));
  engine_.SetImageVolumes({"/declared"});
  SetSpec(R"(container { mounts { type: TYPE_VOLUME source: "data" target: "/d" }
      mounts { type: TYPE_BIND source: "/srv/media/" target: "/m" read_only: true }
      mounts { type: TYPE_BIND source: "/etc/localtime" target: "/t" } })");
  ASSERT_EQ(Execute("start").failure(), "");
  ASSERT_TRUE(cluster_.Reaches([](const store::ClusterView& view) {
    return view.volume_locations.rows.size() == 2 && view.volume_locations.Get("data/id-m1").made();
  }));
  const store::ClusterView view = cluster_.View();
  EXPECT_EQ(view.volume_locations.Get("data/id-m1").project(), "owner");
  EXPECT_TRUE(view.volume_locations.rows.rbegin()->second.value.anonymous());
  ASSERT_EQ(view.path_locations.rows.size(), 1);
  EXPECT_EQ(view.path_locations.rows.begin()->second.value.path(), "/srv/media");
}

TEST_F(ReplicaHostTest, ReleasesAVolumeForAMoveWhileItsLockLasts) {
  SetSpec(
      R"(container { restart { condition: CONDITION_NEVER } mounts { type: TYPE_VOLUME source: "data" target: "/d" } })");
  Execute("start");
  const store::Key lock = store::keys::kLocks + volumes::kMoveLock;
  cluster_.Put(lock, v1::LeaseHolder());
  auto hold = FromText<v1::VolumeTask>("kind: KIND_HOLD volume { name: 'data' }");
  hold.set_lock_revision(cluster_.View().locks.ModRevision(volumes::kMoveLock));
  const auto busy = [&] {
    return host_->volumes().Perform(hold, {}, Cancellation::Never()).value().busy();
  };
  EXPECT_TRUE(busy());
  ASSERT_TRUE(Publishes(Status::STATE_STOPPED));
  EXPECT_FALSE(busy() || Runs());
  SetReplica("", kNext);
  EXPECT_EQ(Execute("start", "", kNext).failure(),
            "could not start: the volume data is being moved");
  cluster_.Delete(lock);
  EXPECT_TRUE(Publishes(Status::STATE_RUNNING, 1));
}

}  // namespace
}  // namespace uc::testing

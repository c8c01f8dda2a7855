// Tests what a machine reports of its replicas and agents.
#include "machine/telemetry/events/run_events.h"

#include <sqlite3.h>

#include <nlohmann/json.hpp>
#include <random>

#include "absl/strings/str_cat.h"
#include "machine/containers/replicas/replica_host.h"
#include "machine/host/process/managed_process.h"
#include "machine/telemetry/events/reporter.h"
#include "proto/events/event_text.h"
#include "tests/machine/host/docker/fakes/fake_engine.h"
#include "tests/machine/telemetry/events/fixture.h"

namespace uc::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::IsEmpty;
using v1::Event;
using Lines = std::vector<std::string>;

constexpr char kWeb[] = R"(replica { name: "shop.web.1.r1" project: "shop" service: "web" slot: 1
                                     revision: 1 image: "web:1@sha256:11" } goal: GOAL_RUN)";

// One observation of a replica. `record` has the fields that differ from kWeb.
struct TestObservation {
  std::optional<docker::ContainerInfo> container;
  std::string record;
  std::string start_error;
  bool released_volume = false;
};

docker::ContainerInfo Created(const std::string& id = "a") { return {.id = id}; }

docker::ContainerInfo Running(int run, const std::string& id = "a") {
  return {.id = id, .running = true, .started_at = absl::FromUnixNanos(run)};
}

docker::ContainerInfo Ended(int run, int exit_code, bool out_of_memory = false) {
  return {.id = "a",
          .started_at = absl::FromUnixNanos(run),
          .finished_at = absl::FromUnixSeconds(50),
          .exit_code = exit_code,
          .out_of_memory = out_of_memory};
}

std::vector<Event> EventsFor(v1::ReplicaCheckpoint& checkpoint, const TestObservation& observation,
                             const events::PullTimes* pull = nullptr) {
  auto record = FromText<v1::LocalReplica>(kWeb);
  UC_CHECK(google::protobuf::TextFormat::MergeFromString(observation.record, &record));
  return events::ReplicaEvents(
      checkpoint,
      {.record = record,
       .container = observation.container ? &*observation.container : nullptr,
       .start_error = observation.start_error,
       .released_volume = observation.released_volume},
      record.replica().ports(), pull, absl::FromUnixSeconds(99));
}

// Returns a line such as "2 STOPPED =137 out of memory" for each event of this kind.
Lines SummarizeKind(const std::vector<Event>& events, Event::Kind kind) {
  Lines lines;
  for (const Event& event : events) {
    if (event.kind() != kind) continue;
    lines.push_back(absl::StrCat(event.run(), " ", StatusWord(event.status()),
                                 event.has_exit_code() ? absl::StrCat(" =", event.exit_code()) : "",
                                 event.reason().empty() ? "" : " ", event.reason()));
  }
  return lines;
}

TEST(ReplicaEvents, ReportEachRunOnce) {
  const std::string ready = "ready_run: '1' ";
  const std::string pulled = "1 MANIFEST_PULLED";
  const struct {
    const char* name;
    std::vector<TestObservation> looks;
    Lines story;
  } cases[] = {
      {"nothing before there is a container", {{}}, {}},
      {"not running until it is ready", {{Created()}, {Running(1)}}, {pulled}},
      {"ready", {{Created()}, {Running(1)}, {Running(1), ready}}, {pulled, "1 RUNNING"}},
      {"no digest, no manifest",
       {{Running(1), ready + "replica { image: 'web:1' }"}},
       {"1 RUNNING"}},
      {"exit 0 is an exit code",
       {{Running(1), ready}, {Ended(1, 0), ready}},
       {pulled, "1 RUNNING", "1 STOPPED =0"}},
      {"never ready", {{Running(1)}, {Ended(1, 3)}}, {pulled, "1 STOPPED =3"}},
      {"never goes back",
       {{Ended(1, 3)}, {Running(1), ready}, {Ended(1, 4), ready}},
       {pulled, "1 STOPPED =3"}},
      {"a restart is a new run",
       {{Ended(1, 1), ready}, {Running(2), ready}, {Running(2), "ready_run: '2'"}},
       {pulled, "1 RUNNING", "1 STOPPED =1", "2 RUNNING"}},
      {"a job that began and ended unseen",
       {{Ended(1, 0), "replica { role: ROLE_JOB }"}},
       {pulled, "1 RUNNING", "1 STOPPED =0"}},
      {"a second run that began and ended unseen",
       {{Running(1), ready}, {Ended(2, 7), ready}},
       {pulled, "1 RUNNING", "1 STOPPED started again before its end was seen", "2 STOPPED =7"}},
      {"removed behind its back",
       {{Running(1), ready},
        {{}, ready},
        {Created("b"), ready},
        {Running(2, "b"), "ready_run: '2'"}},
       {pulled, "1 RUNNING", "1 STOPPED its container was removed", "2 MANIFEST_PULLED",
        "2 RUNNING"}},
      {"out of memory", {{Ended(1, 137, true)}}, {pulled, "1 STOPPED =137 out of memory"}},
      {"a child that ran out of memory", {{Ended(1, 0, true)}}, {pulled, "1 STOPPED =0"}},
      {"a given reason comes before memory",
       {{Ended(1, 137, true), "stopping_run: '1' goal: GOAL_STOP"}},
       {pulled, "1 STOPPED =137 stopped by a rollout"}},
      {"unhealthy", {{Ended(1, 143), "stopping_run: '1'"}}, {pulled, "1 STOPPED =143 unhealthy"}},
      {"for a volume",
       {{.container = Ended(1, 0), .record = "stopping_run: '1'", .released_volume = true}},
       {pulled, "1 STOPPED =0 stopped to let go of a volume"}},
      {"a failure, without what the check wrote",
       {{Ended(1, 0),
         "stopping_run: '1' goal: GOAL_STOP "
         "failure: 'did not become ready in 3s: health check exited 1: \"hunter2\"'"}},
       {pulled, "1 STOPPED =0 did not become ready in 3s"}},
      {"a start error has no exit code",
       {{Created()}, {Created(), "", "no such file"}},
       {pulled, "1 STOPPED no such file"}},
      {"a container that cannot be made", {{{}, "", "no image"}}, {"1 STOPPED no image"}},
      {"starts that keep failing are one run",
       {{Ended(1, 1)}, {Ended(1, 1), "", "taken"}, {Ended(1, 128), "", "taken"}, {Ended(2, 5)}},
       {pulled, "1 STOPPED =1", "2 STOPPED taken", "3 STOPPED =5"}},
      {"but not in another generation",
       {{Created(), "", "taken"}, {Created(), "replica { life: 1 }", "taken"}},
       {pulled, "1 STOPPED taken", "2 STOPPED taken"}},
      {"given up before its start",
       {{Created()}, {Created(), "goal: GOAL_REMOVE"}, {{}, "goal: GOAL_REMOVE"}},
       {pulled, "1 STOPPED stopped before it started"}},
  };
  for (const auto& one : cases) {
    SCOPED_TRACE(one.name);
    v1::ReplicaCheckpoint checkpoint;
    std::vector<Event> events;
    for (const TestObservation& observation : one.looks) {
      for (Event& event : EventsFor(checkpoint, observation)) events.push_back(std::move(event));
      EXPECT_THAT(EventsFor(checkpoint, observation), IsEmpty());
    }
    EXPECT_THAT(SummarizeKind(events, Event::KIND_CONTAINER), ElementsAreArray(one.story));
    EXPECT_THAT(SummarizeKind(events, Event::KIND_REPLICA), ElementsAreArray(one.story));
  }
}

TEST(ReplicaEvents, NoObservationsMakeAStatusRepeatOrGoBack) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    v1::ReplicaCheckpoint checkpoint;
    std::pair<uint32_t, int> last = {0, Event::STATUS_STOPPED};
    int attached = 0;
    for (int step = 0; step < 15; ++step) {
      const int run = 1 + static_cast<int>(random() % 3);
      const std::optional<docker::ContainerInfo> containers[] = {
          {}, Created(), Created("b"), Running(run), Running(run, "b"), Ended(run, 1)};
      const TestObservation observation = {containers[random() % 6],
                                           absl::StrCat("address: '10.0.0.2' ready_run: '",
                                                        random() % 4, "' goal: ", 1 + random() % 2),
                                           random() % 5 == 0 ? "refused" : ""};
      for (const Event& event : EventsFor(checkpoint, observation)) {
        if (event.kind() == Event::KIND_ATTACHMENT) {
          ASSERT_EQ(event.status() == Event::STATUS_ATTACHED ? attached++ : --attached, 0);
        }
        if (event.kind() != Event::KIND_CONTAINER) continue;
        ASSERT_EQ(event.run(), last.first + (last.second == Event::STATUS_STOPPED ? 1 : 0));
        ASSERT_LT(last, std::pair(event.run(), int{event.status()}));
        last = {event.run(), event.status()};
      }
    }
  }
}

TEST(ReplicaEvents, CarryTheirDetailsInJson) {
  v1::ReplicaCheckpoint checkpoint;
  const events::PullTimes pull = {absl::FromUnixSeconds(10), absl::FromUnixSeconds(20)};
  const TestObservation observation = {Ended(1, 0),
                                       R"(address: "10.210.0.2" volumes: "data" replica {
      ports { protocol: PROTOCOL_UDP mode: MODE_HOST host_address: "10.0.0.1" range_start: 80
              container_port: 81 published_port: 91 }
      ports { protocol: PROTOCOL_UDP mode: MODE_HOST host_address: "10.0.0.1" range_start: 80
              container_port: 80 published_port: 90 } })"};
  Lines order;
  std::vector<nlohmann::json> lines;
  for (const Event& event : EventsFor(checkpoint, observation, &pull)) {
    const auto& line = lines.emplace_back(nlohmann::json::parse(EventJson(event)));
    order.push_back(absl::StrCat(line.value("kind", ""), " ", line.value("status", ""), " ",
                                 line.value("address", ""), line.value("volume", "")));
    EXPECT_EQ(line["container_id"], "a");
    EXPECT_EQ(line["service"], "web");
  }
  ASSERT_THAT(order, ElementsAre("container MANIFEST_PULLED ", "replica MANIFEST_PULLED ",
                                 "attachment ATTACHED 10.210.0.2", "attachment ATTACHED data",
                                 "container STOPPED ", "replica STOPPED ",
                                 "attachment DETACHED 10.210.0.2", "attachment DETACHED data"));
  EXPECT_FALSE(lines[0].contains("exit_code"));
  EXPECT_EQ(lines[4]["exit_code"], 0);
  EXPECT_EQ(lines[4]["image_digest"], "sha256:11");
  EXPECT_EQ(lines[4]["port_bindings"],
            R"([{"protocol": "udp", "mode": "host", "address": "10.0.0.1",
      "container_port": 80, "host_port": 90, "container_port_range": "80-81",
      "host_port_range": "90-91"}])"_json);
  EXPECT_FALSE(lines[1].contains("execution_stopped_at"));
  EXPECT_EQ(lines[5]["pull_started_at"], "1970-01-01T00:00:10.000000Z");
  EXPECT_EQ(lines[5]["pull_stopped_at"], "1970-01-01T00:00:20.000000Z");
  EXPECT_EQ(lines[5]["execution_stopped_at"], "1970-01-01T00:00:50.000000Z");
  EXPECT_EQ(lines[5]["containers"][0]["exit_code"], 0);
}

TEST(AgentEvents, ReportEachRunOnce) {
  const struct {
    std::vector<process::ProcessRuns> looks;
    Lines story;
  } cases[] = {
      {{{}}, {}},
      {{{"a"}, {"a", "a", "exited 0"}, {"", "a", "exited 0"}, {"b", "a", "exited 0"}},
       {"1 RUNNING", "1 STOPPED =0 exited 0", "2 RUNNING"}},
      {{{"a"}, {"b"}, {}}, {"1 RUNNING", "1 STOPPED", "2 RUNNING", "2 STOPPED"}},
      {{{"a"}, {"c", "b", "was ended by signal 9"}},
       {"1 RUNNING", "1 STOPPED", "2 RUNNING", "2 STOPPED was ended by signal 9", "3 RUNNING"}},
      {{{"b", "a", "ended"}, {"c", "a", "ended"}},
       {"1 RUNNING", "1 STOPPED ended", "2 RUNNING", "2 STOPPED", "3 RUNNING"}},
  };
  for (const auto& one : cases) {
    v1::AgentCheckpoint checkpoint;
    std::vector<Event> events;
    for (const process::ProcessRuns& observation : one.looks) {
      for (Event& event : events::AgentEvents(checkpoint, "etcd", observation))
        events.push_back(std::move(event));
      EXPECT_THAT(events::AgentEvents(checkpoint, "etcd", observation), IsEmpty());
    }
    EXPECT_THAT(SummarizeKind(events, Event::KIND_AGENT), ElementsAreArray(one.story));
  }
}

// Runs a Reporter with real replica controllers and a journal on disk.
class ReporterTest : public ::testing::Test {
 protected:
  static constexpr char kName[] = "shop.web.1.r1";

  ReporterTest() {
    const std::string image = "web@sha256:" + std::string(64, '1');
    engine_.AddImage(image, "sha256:1");
    auto spec =
        FromText<v1::ServiceSpec>("container { environment { key: 'K' value: 'allocated' } }");
    spec.mutable_container()->set_image(image);
    cluster_.Put(store::keys::kSpecs + store::keys::SpecId("shop", 1, "web"), spec);
    v1::Replica replica = FromText<v1::LocalReplica>(kWeb).replica();
    replica.set_machine_id("id-m1");
    cluster_.Put(store::keys::kReplicas + kName, replica);
    StartDaemon();
  }
  ~ReporterTest() override { StopDaemon(); }

  void StartDaemon() {
    reporter_ =
        events::Reporter::Start(folders_, *cluster_.mirror, cluster_.View().machines.Get("id-m1"))
            .value();
    host_ = replicas::ReplicaHost::Open(
                engine_, *database_, *cluster_.mirror,
                {"id-m1",
                 folders_,
                 {.subnet = *Ipv4Prefix::Parse("10.210.0.0/24")},
                 [] {},
                 [] {},
                 [this](const auto& observed) { reporter_->ReportReplica(observed); }})
                .value();
    host_->Run();
    UC_CHECK(host_->AwaitEngine(absl::Seconds(30)).ok());
  }

  void StopDaemon() {
    host_->Halt();
    reporter_ = nullptr;
  }

  void StartReplica() {
    v1::MachineCommand order;
    order.set_start(kName);
    ASSERT_OK(host_->Start(order, Cancellation::Never()));
  }

  // Makes every write to the journal fail, for as long as the result lives.
  auto BlockJournal() const {
    sqlite3* other = nullptr;
    UC_CHECK(sqlite3_open((folder_.path() + "/events.db").c_str(), &other) == SQLITE_OK);
    sqlite3_busy_timeout(other, 60'000);
    UC_CHECK(sqlite3_exec(other, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr) == SQLITE_OK);
    return std::unique_ptr<sqlite3, decltype(&sqlite3_close)>(other, sqlite3_close);
  }

  // Reads the journal from its start until it has `count` events of this kind, and returns their
  // summaries.
  Lines Await(Event::Kind kind, size_t count) {
    std::vector<Event> events;
    auto request = FromText<v1::ReadJournalRequest>("wait { seconds: 1 }");
    for (int attempt = 0; attempt < 60 && SummarizeKind(events, kind).size() < count; ++attempt) {
      const v1::JournalPage page =
          reporter_->journal().Read(request, Cancellation::Never()).value();
      for (const v1::JournalEntry& entry : page.entries()) events.push_back(entry.event());
      *request.mutable_after() = page.end();
    }
    return SummarizeKind(events, kind);
  }

  ScratchFolder folder_;
  const process::Folders folders_ = {folder_.path(), folder_.path() + "/run",
                                     folder_.path() + "/log"};
  FakeCluster cluster_{1};
  FakeEngine engine_;
  const std::unique_ptr<sqlite::Database> database_ = store::MemoryDatabase();
  std::unique_ptr<events::Reporter> reporter_;
  std::unique_ptr<replicas::ReplicaHost> host_;
};

TEST_F(ReporterTest, ARestartedDaemonRepeatsNothingAndReportsWhatItMissed) {
  StartReplica();
  StopDaemon();
  StartDaemon();
  StartReplica();
  StopDaemon();
  engine_.Crash(kName, 9);
  StartDaemon();
  EXPECT_THAT(Await(Event::KIND_CONTAINER, 4),
              ElementsAre("1 MANIFEST_PULLED", "1 RUNNING", "1 STOPPED =9", "2 RUNNING"));
}

TEST_F(ReporterTest, AFailedWriteBlocksNoContainerAndIsRetried) {
  {
    const auto blocked = BlockJournal();
    StartReplica();
    host_->Halt();
    reporter_->ForgetReplicasExcept({});
    EXPECT_THAT(reporter_->journal().Read({}, Cancellation::Never()).value().entries(), IsEmpty());
  }
  EXPECT_THAT(Await(Event::KIND_CONTAINER, 3),
              ElementsAre("1 MANIFEST_PULLED", "1 RUNNING", "1 STOPPED its container was removed"));
  EXPECT_THAT(reporter_->journal().checkpoints().List("mark/").value(), IsEmpty());
}

TEST_F(ReporterTest, TooManyPendingEventsLeaveOneGap) {
  host_->Halt();
  const auto record = FromText<v1::LocalReplica>(kWeb);
  // Each run has two events, and the first has two more.
  constexpr int kRuns = events::Reporter::kMaxPendingEvents / 2;
  {
    const auto blocked = BlockJournal();
    for (int run = 1; run <= kRuns; ++run) {
      const docker::ContainerInfo container = Ended(run, 1);
      reporter_->ReportReplica({.record = record, .container = &container});
    }
  }
  EXPECT_THAT(Await(Event::KIND_GAP, 1),
              ElementsAre("0 LOST its journal could not be written for too long"));
  const Lines summary = Await(Event::KIND_CONTAINER, kRuns / 2);
  ASSERT_EQ(summary.size(), kRuns / 2);
  EXPECT_EQ(summary.back(), absl::StrCat(kRuns, " STOPPED =1"));
}

TEST_F(ReporterTest, AStartErrorQuotesNoValue) {
  engine_.SetStart(FakeEngine::Start::kIsRefused);
  StartReplica();
  EXPECT_THAT(Await(Event::KIND_CONTAINER, 2),
              ElementsAre("1 MANIFEST_PULLED", "1 STOPPED port is already (hidden)"));
}

TEST_F(ReporterTest, AForgottenReplicaIsReportedAsStopped) {
  StartReplica();
  host_->Halt();
  reporter_->ForgetReplicasExcept({});
  EXPECT_THAT(Await(Event::KIND_CONTAINER, 3), Contains("1 STOPPED its container was removed"));
  EXPECT_THAT(reporter_->journal().checkpoints().List("mark/").value(), IsEmpty());
}

TEST_F(ReporterTest, ADamagedJournalStartsAfresh) {
  StopDaemon();
  folder_.Write("events.db", std::string(8192, 'x'));
  StartDaemon();
  StartReplica();
  EXPECT_THAT(Await(Event::KIND_CONTAINER, 2), ElementsAre("1 MANIFEST_PULLED", "1 RUNNING"));
}

TEST_F(ReporterTest, SeesAnAgentEndAndStartAgain) {
  const std::string flag = folder_.path() + "/flag";
  const Lines argv = {"sh", "-c", "test -e $0 && exec sleep 600; touch $0; exit 4", flag};
  auto process = process::ManagedProcess::Start(
      {.name = "haproxy", .run_folder = folders_.run, .log_folder = folders_.log, .argv = [&] {
         return argv;
       }});
  EXPECT_THAT(Await(Event::KIND_AGENT, 3),
              ElementsAre("1 RUNNING", "1 STOPPED =4 exited 4", "2 RUNNING"));
  process.value() = nullptr;
  ASSERT_OK(process::ManagedProcess::Terminate("haproxy", folders_.run));
  EXPECT_THAT(Await(Event::KIND_AGENT, 4), Contains("2 STOPPED"));
}

}  // namespace
}  // namespace uc::testing

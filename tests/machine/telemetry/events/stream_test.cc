// Tests the journals, and the stream that is merged from them.
#include <atomic>
#include <future>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/queue.h"
#include "machine/telemetry/events/cluster_journal.h"
#include "machine/telemetry/events/event_journal.h"
#include "machine/telemetry/events/merge.h"
#include "machine/telemetry/events/selection.h"
#include "proto/convert.h"
#include "proto/events/event_text.h"
#include "tests/machine/telemetry/events/fixture.h"

namespace uc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using v1::Event;
using Lines = std::vector<std::string>;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// Returns a line for each event: the reason of a container's event, and a text such as "m2 ABSENT"
// or "m2 EXPIRED 1-5" for any other.
Lines SummarizeStream(const std::vector<Event>& events) {
  Lines lines;
  for (const Event& event : events) {
    const Event::Gap& gap = event.gap();
    lines.push_back(
        event.kind() == Event::KIND_CONTAINER
            ? event.reason()
            : absl::StrCat(gap.of_cluster() ? "cluster" : event.machine(), " ",
                           StatusWord(event.status()),
                           gap.last() == 0 ? "" : absl::StrCat(" ", gap.first(), "-", gap.last())));
  }
  return lines;
}

TEST(Cursor, ReadsBackAndRefusesAnyOtherText) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    events::Cursor cursor = {.since = absl::FromUnixMicros(random()), .absences = random() % 3};
    for (int i = 0; i < trial % 10; ++i) {
      v1::JournalPosition& position = cursor.positions[events::Cursor::SourceOf(absl::StrCat(i))];
      position.set_journal(random());
      position.set_sequence(random() % 1'000'000);
    }
    std::string text = cursor.ToString("ours");
    EXPECT_LE(text.size(), 40 + 18 * cursor.positions.size());
    ASSERT_OK_AND_ASSIGN(const events::Cursor read, events::Cursor::Parse(text, "ours"));
    EXPECT_EQ(read.ToString("ours"), text);
    EXPECT_THAT(events::Cursor::Parse(text, "theirs"), StatusIs(kInvalid, "another cluster"));
    EXPECT_THAT(events::Cursor::Parse(text.substr(0, random() % text.size()), "ours"),
                StatusIs(kInvalid, "not a whole cursor"));
    text[random() % text.size()] ^= 1;
    EXPECT_THAT(events::Cursor::Parse(text, "ours"), StatusIs(kInvalid, "not a whole cursor"));
  }
}

TEST(Selection, EveryListMustMatchAndAGapComesIfItMayHideAMatch) {
  const std::string container =
      "kind: KIND_CONTAINER project: 'shop' service: 'web' machine_id: '1'";
  const std::string rollout = "kind: KIND_ROLLOUT project: 'shop' rollout { services: ['a', 'b'] }";
  const std::string gap = "kind: KIND_GAP machine_id: '1' gap {}";
  const std::string cluster_gap = "kind: KIND_GAP machine_id: '1' gap { of_cluster: true }";
  const std::tuple<std::string, std::string, bool> cases[] = {
      {"", container, true},
      {"projects: ['blog', 'shop'] kinds: KIND_CONTAINER machines: '1'", container, true},
      {"projects: 'blog'", container, false},
      {"services: 'web'", container, true},
      {"services: 'web.shop'", container, true},
      {"services: 'web.blog'", container, false},
      {"services: 'web' machines: '2'", container, false},
      {"kinds: KIND_REPLICA", container, false},
      {"services: 'b.shop'", rollout, true},
      {"services: 'web'", rollout, false},
      {"projects: 'shop'", "kind: KIND_AGENT", false},
      {"services: 'web' kinds: KIND_CONTAINER", gap, true},
      {"machines: '2'", gap, false},
      {"kinds: KIND_ROLLOUT", gap, false},
      {"kinds: KIND_ROLLOUT machines: '2'", cluster_gap, true},
      {"kinds: KIND_CONTAINER", cluster_gap, false},
  };
  for (const auto& [selector, event, selected] : cases) {
    EXPECT_EQ(events::Selects(FromText<v1::EventSelector>(selector), FromText<Event>(event)),
              selected)
        << selector << " of " << event;
  }
}

TEST(ClusterEvents, FollowARollout) {
  const std::string paused = "finished: true outcome { result: RESULT_PAUSED } ";
  const std::string undone = "undo: true outcome { result: RESULT_ROLLED_BACK }";
  const std::string committed = "outcome { result: RESULT_COMMITTED } ";
  const std::pair<Lines, Lines> cases[] = {
      {{"", "end_step: 9", committed, committed + "finished: true"}, {"STARTED", "COMMITTED"}},
      {{committed}, {"STARTED", "COMMITTED"}},
      {{"", "undo: true", undone}, {"STARTED", "ROLLING_BACK", "ROLLED_BACK"}},
      {{undone}, {"STARTED", "ROLLING_BACK", "ROLLED_BACK"}},
      {{"outcome { result: RESULT_ABANDONED }"}, {"STARTED", "ABANDONED"}},
      {{"outcome { result: RESULT_PAUSED }", paused + "ended_at { seconds: 1 }", "", committed},
       {"STARTED", "PAUSED", "RESUMED", "COMMITTED"}},
      {{paused + "ended_at { seconds: 1 }", paused + "ended_at { seconds: 2 }"},
       {"STARTED", "PAUSED", "RESUMED", "PAUSED"}},
      {{paused, undone}, {"STARTED", "PAUSED", "ROLLING_BACK", "ROLLED_BACK"}},
  };
  for (const auto& [records, statuses] : cases) {
    v1::ClusterJournalHead head;
    store::ClusterView view;
    Lines reported;
    for (const std::string& record : records) {
      view.rollouts.rows["shop/1"].value =
          FromText<v1::RolloutRecord>("project: 'shop' revision: 1 " + record);
      for (const Event& event : events::ClusterEvents(head, view, "m1", absl::Now()))
        reported.push_back(StatusWord(event.status()));
      EXPECT_THAT(events::ClusterEvents(head, view, "m1", absl::Now()), IsEmpty());
    }
    EXPECT_THAT(reported, ElementsAreArray(statuses)) << records.back();
  }
}

TEST(ClusterEvents, SayWhoLedARolloutAndWhyButNotWhatAContainerWrote) {
  v1::ClusterJournalHead head;
  store::ClusterView view;
  view.locks.rows["shop"].value.set_machine_id("m2");
  view.rollouts.rows["shop/4"].value = FromText<v1::RolloutRecord>(R"(
      project: "shop" revision: 4 services: "web" author { user: "dev@laptop" }
      relocation { purpose: PURPOSE_DRAIN } finished: true outcome {
        result: RESULT_PAUSED output: "hunter2" failure: "web/1 exited; its last check: hunter2" })");
  Event event = events::ClusterEvents(head, view, "m1", absl::FromUnixSeconds(1)).back();
  EXPECT_EQ(EventJson(event),
            R"({"id":"","time":"1970-01-01T00:00:01.000000Z","kind":"rollout","status":"PAUSED",)"
            R"("machine":"m2","machine_id":"m2","project":"shop","service":"web","revision":4,)"
            R"("reason":"web/1 exited","services":["web"],"purpose":"drain",)"
            R"("author":{"user":"dev@laptop"},"cursor":""})");
}

TEST(ClusterEvents, FollowAMachine) {
  const std::string active = "membership: MEMBERSHIP_ACTIVE ";
  const std::tuple<std::string, bool, Lines> steps[] = {
      {"membership: MEMBERSHIP_JOINING", false, {}},
      {active, false, {"m2 JOINED"}},
      {active, true, {}},
      {active, false, {"m2 DOWN"}},
      {active + "cordon {}", true, {"m2 UP", "m2 CORDONED"}},
      {active + "cordon { stage: STAGE_DRAINING }", true, {"m2 DRAINING"}},
      {active + "cordon { stage: STAGE_DRAINED }", true, {"m2 DRAINED"}},
      {active, true, {"m2 UNCORDONED"}},
      {"membership: MEMBERSHIP_EVICTED", false, {"m2 EVICTED"}},
      {active, true, {"m2 JOINED"}},
      {"membership: MEMBERSHIP_LEAVING", false, {"m2 LEAVING"}},
      {"", false, {"m2 REMOVED", "m2 LOST"}},
  };
  v1::ClusterJournalHead head;
  for (const auto& [machine, live, summary] : steps) {
    store::ClusterView view;
    if (!machine.empty())
      view.machines.rows["2"].value = FromText<v1::Machine>("id: '2' name: 'm2' " + machine);
    if (live) view.live.rows["2"];
    EXPECT_THAT(SummarizeStream(events::ClusterEvents(head, view, "1", absl::Now())),
                ElementsAreArray(summary));
    EXPECT_THAT(events::ClusterEvents(head, view, "1", absl::Now()), IsEmpty());
  }
}

// Merges the journals of three machines and the cluster journal of a fake store.
class StreamTest : public ::testing::Test {
 protected:
  // Follows the stream on a thread of its own, and queues the events.
  struct Follower {
    Follower(StreamTest& test, const std::string& selector) {
      thread.Run([this, &test, selector](const Cancellation& stopping) {
        test.Merge(
                "", selector, true, [this](const Event& event) { queue.Push(event); }, stopping)
            .IgnoreError();
      });
    }

    Lines Next(size_t count) {
      const absl::Time deadline = absl::Now() + absl::Seconds(60);
      std::vector<Event> events;
      while (events.size() < count && absl::Now() < deadline) {
        for (Event& event : queue.PopAll(deadline)) events.push_back(std::move(event));
      }
      return SummarizeStream(events);
    }

    Queue<Event> queue;
    TaskGroup thread;
  };

  static constexpr char kContainers[] = "kinds: KIND_CONTAINER";
  static constexpr char kRollouts[] = "kinds: KIND_ROLLOUT";

  StreamTest() {
    for (const char* machine : {"m1", "m2", "m3"}) Open(machine);
  }

  void Open(const std::string& machine, uint64_t kept = events::EventJournal::kEventsKept) {
    journals_["id-" + machine] = nullptr;
    journals_["id-" + machine] =
        events::EventJournal::Open(folder_.path() + "/" + machine, kept).value();
  }

  // Appends an event at each of these seconds. Each event has its second as its reason.
  void Add(const std::string& machine, const std::vector<int>& seconds) {
    std::vector<Event> events;
    for (const int second : seconds) {
      Event& event = events.emplace_back();
      event.set_kind(Event::KIND_CONTAINER);
      event.set_machine_id("id-" + machine);
      event.set_reason(absl::StrCat(second));
      event.mutable_time()->set_seconds(second);
    }
    ASSERT_OK(journals_.at("id-" + machine)->Append(events, {}));
  }

  void Commit(int revision, uint64_t kept = events::kClusterEventsKept) {
    cluster_.Put(store::keys::kRollouts + store::keys::RevisionId("shop", revision),
                 FromText<v1::RolloutRecord>(absl::StrCat(
                     "project: 'shop' outcome { result: RESULT_COMMITTED } revision: ", revision)));
    WriteClusterJournal(kept);
  }

  void WriteClusterJournal(uint64_t kept = events::kClusterEventsKept) {
    ASSERT_OK(cluster_.mirror->Commit(
        events::ClusterJournalWrites(cluster_.View(), cluster_.codec, "id-m1", absl::Now(), kept)));
  }

  absl::Status Merge(const std::string& since, const std::string& selector, bool follow,
                     const std::function<void(const Event&)>& on_event,
                     const Cancellation& cancellation = Cancellation::Never()) {
    const store::ClusterView view = cluster_.View();
    events::MergeOptions options = {.follow = follow, .send = [&](const v1::EventBatch& batch) {
                                      for (const Event& event : batch.events()) on_event(event);
                                      if (!follow) cursor_ = "cursor: '" + batch.cursor() + "'";
                                      return absl::OkStatus();
                                    }};
    UC_ASSIGN_OR_RETURN(options.start, events::ResolveStart(view, FromText<v1::EventStart>(since),
                                                            absl::FromUnixSeconds(1000)));
    UC_ASSIGN_OR_RETURN(options.selector,
                        events::ResolveSelector(view, FromText<v1::EventSelector>(selector)));
    return events::MergeEvents(sources_, options, cancellation);
  }

  std::vector<Event> Read(const std::string& since = "",
                          const std::string& selector = kContainers) {
    std::vector<Event> events;
    EXPECT_OK(Merge(since, selector, false, [&](const Event& event) { events.push_back(event); }));
    return events;
  }

  // Reads on from where the last Read ended.
  Lines Resume(const std::string& selector = kContainers) {
    return SummarizeStream(Read(std::string(cursor_), selector));
  }

  ScratchFolder folder_;
  FakeCluster cluster_{3};
  std::map<std::string, std::unique_ptr<events::EventJournal>> journals_;
  std::atomic<bool> m2_down_ = false;
  std::string cursor_;
  const events::EventSources sources_ = {
      .mirror = *cluster_.mirror,
      .machine_id = "id-m1",
      .read = [this](const std::string& id, const v1::ReadJournalRequest& request,
                     const Cancellation& cancellation) -> absl::StatusOr<v1::JournalPage> {
        if (id == "id-m2" && m2_down_) return absl::UnavailableError("away");
        return journals_.at(id)->Read(request, cancellation);
      },
      .absence_grace_period = absl::ZeroDuration()};
};

TEST_F(StreamTest, MergesInOrderOfTimeAndResumesFromAnyCursor) {
  std::mt19937 random(1);
  std::map<std::string, std::vector<int>> seconds;
  Lines all;
  for (int second = 1; second <= 500; ++second) {
    seconds[absl::StrCat("m", 1 + random() % 5 % 3)].push_back(second);
    all.push_back(absl::StrCat(second));
  }
  for (const auto& [machine, some] : seconds) Add(machine, some);
  const std::vector<Event> events = Read();
  ASSERT_THAT(SummarizeStream(events), ElementsAreArray(all));
  for (size_t i = 0; i < events.size(); i += 83) {
    EXPECT_THAT(SummarizeStream(Read("cursor: '" + events[i].cursor() + "'")),
                ElementsAreArray(all.begin() + i + 1, all.end()));
  }
  EXPECT_THAT(Resume(), IsEmpty());
  EXPECT_THAT(Read("time { seconds: 101 }"), SizeIs(400));
  EXPECT_THAT(SummarizeStream(Read("age { seconds: 501 }")), ElementsAre("499", "500"));
  Open("m3");
  Add("m3", {501});
  EXPECT_THAT(Resume(), ElementsAre("501"));
}

TEST_F(StreamTest, ReportsAnAbsentMachineAndLaterDeliversItsEventsOnce) {
  Add("m1", {1, 5});
  Add("m2", {2, 6});
  m2_down_ = true;
  const std::vector<Event> events = Read("time { seconds: 3 }");
  ASSERT_THAT(SummarizeStream(events), ElementsAre("5", "m2 ABSENT"));
  EXPECT_NE(events[0].cursor(), events[1].cursor());
  EXPECT_THAT(Resume("machines: 'm1'"), IsEmpty());
  EXPECT_THAT(Resume(), ElementsAre("m2 ABSENT"));
  m2_down_ = false;
  EXPECT_THAT(Resume(), ElementsAre("6"));
  EXPECT_THAT(Resume(), IsEmpty());
}

TEST_F(StreamTest, ReportsExpiredEventsOnce) {
  Open("m2", /*kept=*/2);
  Add("m2", {1});
  Read();
  Add("m2", {2, 3, 4, 5});
  const std::vector<Event> events = Read(std::string(cursor_));
  ASSERT_THAT(SummarizeStream(events), ElementsAre("m2 EXPIRED 2-3", "4", "5"));
  EXPECT_THAT(SummarizeStream(Read("cursor: '" + events[0].cursor() + "'")), ElementsAre("4", "5"));
  EXPECT_THAT(SummarizeStream(Read("time { seconds: 2 }")),
              ElementsAre("m2 EXPIRED 1-3", "4", "5"));
  EXPECT_THAT(SummarizeStream(Read("time { seconds: 5 }")), ElementsAre("5"));
  EXPECT_THAT(journals_["id-m2"]->checkpoints().List("event/").value(), SizeIs(2));
}

TEST_F(StreamTest, ADamagedPageIsAGapAndNotTheEnd) {
  Add("m2", std::vector<int>(200, 1));
  ASSERT_OK(journals_["id-m2"]->Append({}, {{"event/00000000000000000150", "\xff"}}));
  for (const char* since : {"", "time { seconds: 1 }"}) {
    const Lines summary = SummarizeStream(Read(since));
    ASSERT_THAT(summary, SizeIs(101));
    EXPECT_EQ(summary[99], "m2 LOST 100-199");
  }
  Add("m2", {2});
  EXPECT_THAT(Resume(), ElementsAre("2"));
}

TEST_F(StreamTest, ARemovalThatHasExpiredIsAGapUnderAnyFilter) {
  WriteClusterJournal();
  Read();
  for (const int revision : {1, 2}) Commit(revision, /*kept=*/2);
  EXPECT_THAT(Resume(), IsEmpty());
  Add("m2", {1});
  cluster_.Delete("machines/id-m2");
  WriteClusterJournal();
  Commit(3, /*kept=*/2);
  EXPECT_THAT(Resume(), ElementsAre("cluster EXPIRED 8-9"));
  EXPECT_THAT(Resume(), IsEmpty());
}

TEST_F(StreamTest, ANewJournalIsNotTakenForTheOld) {
  Add("m2", {1, 2});
  Read();
  journals_["id-m2"] = nullptr;
  ASSERT_OK(events::EventJournal::Remove(folder_.path() + "/m2"));
  Open("m2");
  Add("m2", {3, 4, 5});
  EXPECT_THAT(Resume(), ElementsAre("m2 LOST", "3", "4", "5"));
  EXPECT_THAT(Resume(), IsEmpty());
}

TEST_F(StreamTest, ARemovedMachineLeavesAGapAndRepeatsNothingIfItReturns) {
  Add("m2", {1});
  WriteClusterJournal();
  Read();
  const size_t before = cursor_.size();
  const v1::Machine m2 = cluster_.View().machines.Get("id-m2");
  cluster_.Delete("machines/id-m2");
  WriteClusterJournal();
  EXPECT_THAT(Resume("machines: 'm2'"), ElementsAre("m2 REMOVED", "m2 LOST"));
  EXPECT_LT(cursor_.size(), before);
  cluster_.Put(store::keys::kMachines + "id-m2", m2);
  EXPECT_THAT(Resume(), IsEmpty());
  Add("m2", {2});
  EXPECT_THAT(Resume(), ElementsAre("2"));
  EXPECT_THAT(Merge("", "machines: 'm9'", false, {}), StatusIs(absl::StatusCode::kNotFound, "m9"));
}

TEST_F(StreamTest, AFollowerGetsNewEventsAndThoseOfAMachineThatReturns) {
  m2_down_ = true;
  Follower follower(*this, "kinds: [KIND_CONTAINER, KIND_ROLLOUT]");
  EXPECT_THAT(follower.Next(1), ElementsAre("m2 ABSENT"));
  Add("m2", {1});
  Add("m3", {2});
  EXPECT_THAT(follower.Next(1), ElementsAre("2"));
  Commit(1);
  EXPECT_THAT(follower.Next(2), ElementsAre("m1 STARTED", "m1 COMMITTED"));
  m2_down_ = false;
  EXPECT_THAT(follower.Next(1), ElementsAre("1"));
}

TEST_F(StreamTest, ASlowReaderHoldsUpNobody) {
  Add("m1", {1});
  absl::Notification stuck;
  absl::Notification released;
  auto slow = std::async(std::launch::async, [&] {
    return Merge("", "", false, [&](const Event&) {
      if (!stuck.HasBeenNotified()) stuck.Notify();
      released.WaitForNotification();
    });
  });
  stuck.WaitForNotification();
  {
    Follower follower(*this, "kinds: [KIND_CONTAINER, KIND_ROLLOUT]");
    Add("m1", std::vector<int>(300, 2));
    Commit(1);
    EXPECT_THAT(follower.Next(303), SizeIs(303));
  }
  released.Notify();
  EXPECT_OK(slow.get());
}

TEST_F(StreamTest, TheClustersEventsComeOnceWhoeverWritesThem) {
  v1::EtcdMembers voters;
  for (const char* id : {"id-m1", "id-m2", "id-m3"}) voters.add_members()->set_machine_id(id);
  cluster_.Put(store::keys::kEtcdMembers, voters);
  // The coordinator, which would normally write the events, has no recorder.
  const events::EventRecorder second(*cluster_.mirror, "id-m2");
  const events::EventRecorder third(*cluster_.mirror, "id-m3");
  Follower follower(*this, "kinds: KIND_MACHINE");
  EXPECT_THAT(follower.Next(3), ElementsAre("m1 JOINED", "m2 JOINED", "m3 JOINED"));
  cluster_.Delete("live/id-m1");
  ASSERT_OK(third.CatchUp());
  EXPECT_THAT(SummarizeStream(Read("", "")),
              ElementsAre("m1 JOINED", "m2 JOINED", "m3 JOINED", "m1 DOWN"));
}

TEST_F(StreamTest, AWriterWithAnOldViewIsRefused) {
  const store::Transaction late =
      events::ClusterJournalWrites(cluster_.View(), cluster_.codec, "id-m2", absl::Now());
  WriteClusterJournal();
  EXPECT_TRUE(absl::IsAborted(cluster_.mirror->Commit(late)));
}

TEST_F(StreamTest, TheClustersJournalIsBoundedToo) {
  WriteClusterJournal();
  Read("", kRollouts);
  for (int revision = 1; revision <= 3; ++revision) Commit(revision, /*kept=*/2);
  EXPECT_THAT(Resume(kRollouts), ElementsAre("cluster EXPIRED 4-7", "m1 STARTED", "m1 COMMITTED"));
  EXPECT_THAT(cluster_.View().events.rows, SizeIs(2));
}

TEST_F(StreamTest, AReaderThatWasAheadOfARecoveredStoreMissesNoNewEvent) {
  Commit(1);
  store::ClusterView copy = cluster_.View();
  Commit(2);
  v1::ReadJournalRequest request;
  *request.mutable_after() = events::ReadClusterJournal(cluster_.View(), {}).end();
  EXPECT_THAT(events::ReadClusterJournal(copy, request).entries(), IsEmpty());

  copy.settings.rows[""].value.mutable_epoch()->set_id("second");
  copy.machines.rows["id-m3"].value.set_membership(v1::Machine::MEMBERSHIP_EVICTED);
  for (const store::Transaction::Put& put :
       events::ClusterJournalWrites(copy, cluster_.codec, "id-m1", absl::Now()).puts)
    ASSERT_OK(copy.Apply({put.key, put.value}, cluster_.codec));
  std::vector<Event> events;
  const v1::JournalPage page = events::ReadClusterJournal(copy, request);
  for (const v1::JournalEntry& entry : page.entries()) events.push_back(entry.event());
  EXPECT_THAT(SummarizeStream(events), ElementsAre("cluster LOST", "m3 EVICTED"));

  // A machine that is still in the old epoch has nothing for a reader from the new epoch.
  *request.mutable_after() = page.end();
  EXPECT_THAT(events::ReadClusterJournal(cluster_.View(), request).entries(), IsEmpty());
}

}  // namespace
}  // namespace uc::testing

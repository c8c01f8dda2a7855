// Runs the real scheduler's passes against a simulated store, clocks and machines.
#include <random>

#include "absl/strings/str_cat.h"
#include "machine/operations/tasks/schedule_policy.h"
#include "machine/operations/tasks/scheduler.h"
#include "machine/operations/tasks/task_calls.h"
#include "proto/convert.h"
#include "proto/task_names.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::tasks {
namespace {

using ::testing::ElementsAre;

absl::Time At(int month, int day, int hour, int minute = 0) {
  return absl::FromCivil(absl::CivilMinute(2027, month, day, hour, minute), absl::UTCTimeZone());
}

class ScheduleTest : public ::testing::Test {
 protected:
  ScheduleTest() { name_ = MakeTaskName(v1::TaskName::KIND_JOB, "shop", "report"); }

  // Commits a revision whose job has these schedules.
  void Deploy(const std::vector<v1::Schedule>& schedules) {
    v1::ProjectRecord& project = view_.projects.rows["shop"].value;
    project.set_revision(project.revision() + 1);
    (*project.mutable_services())["report"] = project.revision();
    v1::ServiceSpec& spec =
        view_.specs.rows[store::keys::SpecId("shop", project.revision(), "report")].value;
    spec.set_name("report");
    spec.mutable_triggers()->mutable_schedules()->Add(schedules.begin(), schedules.end());
  }

  static v1::Schedule Every(const std::string& cron, const std::string& zone = "") {
    v1::Schedule schedule;
    schedule.set_cron(cron);
    schedule.set_timezone(zone);
    return schedule;
  }

  SchedulerPass Plan(absl::Time now) const {
    const Placer place = [&](const v1::TaskName&) -> absl::StatusOr<v1::OneOffPlace> {
      if (machine_.empty()) return absl::FailedPreconditionError("no machine fits");
      v1::OneOffPlace chosen;
      chosen.set_machine_id(machine_);
      return chosen;
    };
    return PlanPass([&](const auto& read) { read(view_); }, codec_, place, "id-m1", now);
  }

  void Commit(const store::Transaction& writes) {
    for (const auto& guard : writes.guards) {
      if (view_.ModRevision(guard.key) != guard.revision) return;
    }
    for (const auto& put : writes.puts) ASSERT_OK(codec_.Decode(put.key, put.value, Touch()));
    if (!writes.deletes.empty()) view_.tasks.rows.clear();
  }

  void Pass(absl::Time now) { Commit(Plan(now).writes); }

  v1::TaskRecord& Touch() {
    auto& row = view_.tasks.rows[TaskId(name_)];
    row.mod_revision = ++revision_;
    return row.value;
  }

  // Has the machines take their runs to `state`, and returns the due times of those runs.
  std::vector<absl::Time> Run(absl::Time now,
                              v1::TaskRun::State state = v1::TaskRun::STATE_SUCCEEDED) {
    std::vector<absl::Time> due;
    const v1::TaskRecord before = view_.tasks.Get(TaskId(name_));
    for (const v1::TaskRun& open : before.runs()) {
      if (!IsOpen(open) || open.machine_id().empty()) continue;
      due.push_back(FromProto(open.due_at()));
      v1::TaskRun& run = *FindRun(Touch(), open.number());
      *run.mutable_started_at() = ToProto(now);
      run.set_state(state);
      if (!IsOpen(run)) EndRun(run, state, "", now);
    }
    return due;
  }

  v1::TaskInfo Info(absl::Time now) const { return ListTasks(view_, "", now).tasks(0); }

  store::ClusterView view_ = uc::testing::FakeCluster(3).View();
  const store::Codec codec_{std::string(32, 'k')};
  v1::TaskName name_;
  std::string machine_ = "id-m2";
  int64_t revision_ = 0;
};

// Two coordinators with clocks that differ and jump take turns, deploys change the other schedule,
// and writes are lost, or arrive late or twice.
TEST_F(ScheduleTest, EachDueTimeOfAYearRunsOnce) {
  absl::TimeZone berlin;
  ASSERT_TRUE(absl::LoadTimeZone("Europe/Berlin", &berlin));
  std::mt19937 random(22);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const v1::Schedule nightly = Every("30 2 * * *", "Europe/Berlin");
  Deploy({nightly});
  Pass(At(1, 1, 0));
  std::map<absl::CivilDay, int> runs;
  std::vector<store::Transaction> late;
  for (absl::Time now = At(1, 1, 0); now < At(12, 31, 22);) {
    if (random() % 40 == 0)
      Deploy(random() % 2 == 0 ? std::vector{nightly} : std::vector{Every("0 0 29 2 *"), nightly});
    const absl::Duration wrong =
        random() % 10 == 0 ? absl::Minutes(random() % 120) : absl::Seconds(random() % 5);
    const SchedulerPass pass = Plan(random() % 2 == 0 ? now + wrong : now - wrong);
    if (random() % 4 != 0) Commit(pass.writes);
    if (random() % 2 == 0) late.push_back(pass.writes);
    if (!late.empty()) Commit(late[late.size() - 1 - random() % std::min<size_t>(late.size(), 5)]);
    for (const absl::Time due : Run(now)) ++runs[absl::ToCivilDay(due, berlin)];
    // Now and then no machine has quorum for some hours.
    const absl::Duration outage =
        random() % 30 == 0 ? absl::Hours(random() % 8) : absl::ZeroDuration();
    now = std::clamp(pass.next, now + absl::Seconds(20), now + absl::Hours(3)) + outage;
  }
  EXPECT_EQ(runs.size(), 365);
  for (const auto& [day, count] : runs) EXPECT_EQ(count, 1) << day;
}

TEST_F(ScheduleTest, MissedTimesMakeOneRunOrNone) {
  v1::Schedule hourly = Every("0 * * * *");
  Deploy({hourly});
  Pass(At(1, 1, 0, 30));
  EXPECT_EQ(Info(At(1, 1, 5, 30)).overdue_reason(), "no machine is starting the cluster's tasks");
  Pass(At(1, 1, 5, 30));
  EXPECT_THAT(Run(At(1, 1, 5, 30)), ElementsAre(At(1, 1, 1)));
  hourly.set_missed_fires(v1::Schedule::MISSED_FIRES_SKIP);
  Deploy({hourly});
  Pass(At(1, 1, 9, 30));
  EXPECT_THAT(Run(At(1, 1, 9, 30)), ElementsAre());
  EXPECT_EQ(Info(At(1, 1, 9, 30)).runs(0).state(), v1::TaskRun::STATE_SKIPPED);
  EXPECT_EQ(FromProto(Info(At(1, 1, 9, 30)).next_at()), At(1, 1, 10));
}

TEST_F(ScheduleTest, ADueTimeDuringARunIsLeftOutOrQueued) {
  v1::Schedule minutely = Every("* * * * *");
  Deploy({minutely, Every("*/1 * * * *")});
  for (int minute = 0; minute < 3; ++minute) {
    Pass(At(1, 1, 0, minute));
    Run(At(1, 1, 0, minute), v1::TaskRun::STATE_RUNNING);
  }
  ASSERT_EQ(Info(At(1, 1, 0, 2)).runs_size(), 1);
  EXPECT_EQ(Info(At(1, 1, 0, 2)).runs(0).overlaps(), 1);

  minutely.set_concurrency(v1::Schedule::CONCURRENCY_QUEUE);
  Deploy({minutely});
  Pass(At(1, 1, 0, 3));
  EXPECT_THAT(Run(At(1, 1, 0, 3)), ElementsAre(At(1, 1, 0, 1)));
  Pass(At(1, 1, 0, 3));
  EXPECT_THAT(Run(At(1, 1, 0, 3)), ElementsAre(At(1, 1, 0, 3)));
}

TEST_F(ScheduleTest, ARunThatHasNotBegunMovesAndOneThatHasIsNeverRepeated) {
  Deploy({Every("0 3 * * *")});
  Pass(At(1, 1, 2));
  machine_ = "";
  Pass(At(1, 1, 3));
  EXPECT_FALSE(Info(At(1, 1, 3, 4)).has_overdue_since());
  EXPECT_EQ(Info(At(1, 1, 3, 6)).overdue_reason(), "no machine fits");
  machine_ = "id-m2";
  Pass(At(1, 1, 3, 7));
  view_.live.rows.erase("id-m2");
  machine_ = "id-m3";
  Pass(At(1, 1, 3, 8));
  EXPECT_EQ(Info(At(1, 1, 3, 8)).runs(0).machine_id(), "id-m3");

  Run(At(1, 1, 3, 8), v1::TaskRun::STATE_RUNNING);
  view_.live.rows.erase("id-m3");
  machine_ = "id-m1";
  Pass(At(1, 1, 4, 8));
  EXPECT_FALSE(Info(At(1, 1, 4, 8)).has_failed());
  Pass(At(1, 1, 4, 9));
  EXPECT_EQ(Info(At(1, 1, 4, 9)).failed().detail(),
            "its machine went down, and its result is not known");
  EXPECT_EQ(Info(At(1, 1, 4, 9)).runs_size(), 1);
}

TEST_F(ScheduleTest, AClockThatWasMonthsAheadSilencesNothing) {
  Deploy({Every("0 3 * * *")});
  Pass(At(1, 1, 0));
  Pass(At(9, 1, 0));
  Run(At(9, 1, 0));
  Pass(At(1, 2, 0));
  Pass(At(1, 2, 3));
  EXPECT_THAT(Run(At(1, 2, 3)), ElementsAre(At(1, 2, 3)));
}

TEST_F(ScheduleTest, ADrillStartsNothingAndARemovedJobLeavesNothing) {
  Deploy({Every("* * * * *")});
  Pass(At(1, 1, 0));
  view_.settings.rows[""].value.mutable_policy()->set_drill(true);
  Pass(At(1, 1, 0, 1));
  EXPECT_THAT(Run(At(1, 1, 0, 1)), ElementsAre());
  view_.projects.rows.clear();
  Pass(At(1, 1, 0, 2));
  EXPECT_TRUE(view_.tasks.rows.empty());
}

}  // namespace
}  // namespace uc::tasks

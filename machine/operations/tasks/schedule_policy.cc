#include "machine/operations/tasks/schedule_policy.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/task_names.h"
#include "resolver/cron.h"

namespace uc::tasks {
namespace {

using Run = v1::TaskRun;

// A due time that is found later than this has been missed. A failover takes less.
constexpr absl::Duration kMissedAfter = absl::Minutes(2);
// A cursor that is this far ahead was written by a wrong clock, and must not silence its schedule.
constexpr absl::Duration kWrongClockLead = absl::Hours(24);
// A machine ends its own runs at their timeout, counted from the start of the container. These are
// the margins after which the cluster does so for a machine that is up, and for one that is down.
constexpr absl::Duration kMarginIfUp = absl::Minutes(15);
constexpr absl::Duration kMarginIfDown = absl::Minutes(1);
constexpr int kRunsKept = 20;

// Returns when the run is to be looked at again.
absl::Time Supervise(const Definition& task, const store::ClusterView& view, absl::Time now,
                     Run& run) {
  const std::string id = run.machine_id();
  if (run.state() == Run::STATE_PENDING) {
    if (!task.machines.empty() && !task.machines.contains(id)) {
      EndRun(run, Run::STATE_SKIPPED, "the data has left its machine", now);
    } else if (task.machines.empty() && !view.IsLive(id)) {
      run.clear_machine_id();
      run.clear_machine();
    }
    return absl::InfiniteFuture();
  }
  const absl::Time deadline = FromProto(run.started_at()) + FromProto(run.timeout()) +
                              (view.IsLive(id) ? kMarginIfUp : kMarginIfDown);
  if (view.machines.Get(id).membership() != v1::Machine::MEMBERSHIP_ACTIVE) {
    EndRun(run, Run::STATE_FAILED, "its machine left the cluster before its result was known", now);
  } else if (now >= deadline) {
    EndRun(run, Run::STATE_FAILED,
           view.IsLive(id) ? "did not finish in " + absl::FormatDuration(FromProto(run.timeout()))
                           : "its machine went down, and its result is not known",
           now);
  }
  return IsOpen(run) ? deadline : absl::InfiniteFuture();
}

void AddDueRuns(const Definition& task, const store::ClusterView& view,
                const v1::Schedule& schedule, absl::Time due, v1::TaskRecord& record) {
  for (const std::string& machine_id :
       task.machines.empty() ? std::set<std::string>{""} : task.machines) {
    Run* first_open = nullptr;
    int open = 0;
    for (Run& run : *record.mutable_runs()) {
      if (!IsOpen(run) || (!machine_id.empty() && run.machine_id() != machine_id)) continue;
      if (open++ == 0) first_open = &run;
    }
    const bool queues = schedule.concurrency() == v1::Schedule::CONCURRENCY_QUEUE;
    if (first_open == nullptr || (queues && open < kMaxOpenRuns)) {
      AddRun(task, view, machine_id, due, record);
    } else {
      first_open->set_overlaps(first_open->overlaps() + 1);
    }
  }
}

// Consumes the due times up to `now`, and returns the next.
absl::Time ConsumeDueTimes(const Definition& task, const store::ClusterView& view, absl::Time now,
                           v1::TaskRecord& record) {
  google::protobuf::Map<std::string, google::protobuf::Timestamp> cursors;
  std::map<absl::Time, const v1::Schedule*> due_now;
  std::map<absl::Time, const v1::Schedule*> missed;
  absl::Time next = absl::InfiniteFuture();
  for (const v1::Schedule& schedule : task.schedules) {
    const auto known = record.cursors().find(CursorKey(schedule));
    absl::Time cursor = known != record.cursors().end()
                            ? FromProto(known->second)
                            : std::clamp(task.defined_at, now - kMissedAfter, now);
    if (cursor > now + kWrongClockLead) cursor = now;
    if (const absl::StatusOr<Cron> cron = Cron::Parse(schedule); cron.ok()) {
      absl::Time due = cron->NextAfter(cursor);
      if (due <= now - kMissedAfter) {
        missed.emplace(due, &schedule);
        due = cron->NextAfter(cursor = now - kMissedAfter);
      }
      for (; due <= now; due = cron->NextAfter(cursor = due)) due_now.emplace(due, &schedule);
      next = std::min(next, due);
    }
    cursors[CursorKey(schedule)] = ToProto(cursor);
  }
  *record.mutable_cursors() = cursors;
  for (const auto& [due, schedule] : missed) {
    if (schedule->missed_fires() == v1::Schedule::MISSED_FIRES_SKIP) {
      EndRun(AddRun(task, view, "", due, record), Run::STATE_SKIPPED,
             "it was missed, as were any due times after it", now);
    } else if (due_now.empty()) {
      due_now.emplace(due, schedule);
    }
  }
  for (const auto& [due, schedule] : due_now) AddDueRuns(task, view, *schedule, due, record);
  return next;
}

void DropOldRuns(const Definition& task, v1::TaskRecord& record) {
  auto& runs = *record.mutable_runs();
  const int kept = std::max(kRunsKept, 2 * static_cast<int>(task.machines.size()));
  for (int at = 0; runs.size() > kept && at < runs.size() - 1;) {
    if (IsOpen(runs[at])) {
      ++at;
    } else {
      runs.DeleteSubrange(at, 1);
    }
  }
}

}  // namespace

absl::Time Advance(const Definition& task, const store::ClusterView& view, absl::Time now,
                   v1::TaskRecord& record) {
  *record.mutable_name() = task.name;
  absl::Time next = absl::InfiniteFuture();
  for (Run& run : *record.mutable_runs()) {
    if (IsOpen(run)) next = std::min(next, Supervise(task, view, now, run));
  }
  next = std::min(next, ConsumeDueTimes(task, view, now, record));
  DropOldRuns(task, record);
  return next;
}

std::vector<v1::TaskRun*> RunsToPlace(const Definition& task, v1::TaskRecord& record) {
  std::vector<Run*> runs;
  for (Run& run : *record.mutable_runs()) {
    if (!IsOpen(run)) continue;
    if (run.machine_id().empty()) runs.push_back(&run);
    if (task.serial) break;
  }
  return runs;
}

v1::TaskRun& AddRun(const Definition& task, const store::ClusterView& view,
                    const std::string& machine_id, absl::Time due, v1::TaskRecord& record) {
  *record.mutable_name() = task.name;
  record.set_last_number(record.last_number() + 1);
  Run& run = *record.add_runs();
  run.set_number(record.last_number());
  run.set_state(Run::STATE_PENDING);
  run.set_machine_id(machine_id);
  run.set_machine(view.MachineName(machine_id));
  *run.mutable_due_at() = ToProto(due);
  *run.mutable_timeout() = ToProto(task.timeout);
  return run;
}

void EndRun(v1::TaskRun& run, v1::TaskRun::State state, const std::string& detail, absl::Time now) {
  run.set_state(state);
  run.set_detail(detail);
  *run.mutable_ended_at() = ToProto(now);
  run.clear_overrides();
}

v1::TaskRun* FindRun(v1::TaskRecord& record, uint64_t number) {
  const auto found = std::ranges::find(*record.mutable_runs(), number, &Run::number);
  return found == record.mutable_runs()->end() ? nullptr : &*found;
}

std::string CursorKey(const v1::Schedule& schedule) { return FormatSchedule(schedule); }

}  // namespace uc::tasks

#include "machine/operations/tasks/task_calls.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/operations/tasks/schedule_policy.h"
#include "proto/convert.h"
#include "proto/task_names.h"
#include "resolver/checks.h"
#include "resolver/cron.h"

namespace uc::tasks {
namespace {

constexpr absl::Duration kOverdueAfter = absl::Minutes(5);
// A machine makes one backup at a time, so the others may have a long wait.
constexpr absl::Duration kQueuedBackupOverdueAfter = absl::Hours(6);
// No later run is sure to come and make good the failure of a task without a schedule.
constexpr absl::Duration kUnscheduledFailureLasts = absl::Hours(24);
constexpr absl::Duration kAwaitTimeout = absl::Seconds(5);
constexpr size_t kMaxOverridesBytes = 32 << 10;

v1::TaskRun Shown(const store::ClusterView& view, v1::TaskRun run) {
  run.clear_overrides();
  if (run.state() != v1::TaskRun::STATE_PENDING || !run.detail().empty()) return run;
  const bool down = !run.machine_id().empty() && !view.IsLive(run.machine_id());
  run.set_detail(down ? run.machine() + " is down" : "it waits for its turn");
  return run;
}

void SetOverdue(absl::Time due, const std::string& reason, v1::TaskInfo& info) {
  if (info.has_overdue_since()) return;
  *info.mutable_overdue_since() = ToProto(due);
  info.set_overdue_reason(reason);
}

void DescribeRuns(const Definition& task, const store::ClusterView& view,
                  const v1::TaskRecord& record, absl::Time now, v1::TaskInfo& info) {
  // The machines whose latest result has been seen. A task that is placed has only one such result.
  std::set<std::string> judged;
  for (int left = record.runs_size(); left > 0; --left) {
    const v1::TaskRun& run = *info.add_runs() = Shown(view, record.runs(left - 1));
    const bool in_line = !task.machines.empty() && view.IsLive(run.machine_id());
    if (run.state() == v1::TaskRun::STATE_PENDING &&
        now - FromProto(run.due_at()) > (in_line ? kQueuedBackupOverdueAfter : kOverdueAfter))
      SetOverdue(FromProto(run.due_at()), run.detail(), info);
    if (run.state() == v1::TaskRun::STATE_RUNNING && task.name.kind() != v1::TaskName::KIND_JOB &&
        now - FromProto(run.due_at()) > kQueuedBackupOverdueAfter)
      SetOverdue(FromProto(run.due_at()), "it is still running on " + run.machine(), info);
    const bool failed = run.state() == v1::TaskRun::STATE_FAILED;
    if (!failed && run.state() != v1::TaskRun::STATE_SUCCEEDED) continue;
    const bool by_machine = task.machines.size() > 1;
    if ((by_machine && !task.machines.contains(run.machine_id())) ||
        !judged.insert(by_machine ? run.machine_id() : "").second)
      continue;
    if (failed &&
        (!task.schedules.empty() || now - FromProto(run.ended_at()) < kUnscheduledFailureLasts))
      *info.mutable_failed() = run;
  }
}

void DescribeSchedules(const Definition& task, const v1::TaskRecord& record, absl::Time now,
                       v1::TaskInfo& info) {
  absl::Time next = absl::InfiniteFuture();
  for (const v1::Schedule& schedule : task.schedules) {
    *info.add_schedules() = schedule;
    const auto known = record.cursors().find(CursorKey(schedule));
    const absl::Time cursor =
        known != record.cursors().end() ? FromProto(known->second) : std::min(task.defined_at, now);
    const absl::StatusOr<Cron> cron = Cron::Parse(schedule);
    if (!cron.ok()) {
      SetOverdue(cursor, std::string(cron.status().message()), info);
      continue;
    }
    const absl::Time due = cron->NextAfter(cursor);
    if (now - due > kOverdueAfter)
      SetOverdue(due, "no machine is starting the cluster's tasks", info);
    next = std::min(next, due);
  }
  if (next != absl::InfiniteFuture()) *info.mutable_next_at() = ToProto(next);
}

absl::Status AddManualRuns(const store::ClusterView& view, const v1::StartTaskRequest& request,
                           absl::Time now, v1::TaskRecord& record) {
  UC_ASSIGN_OR_RETURN(const Definition task, DefineTask(view, request.task()));
  if (!task.refusal.empty()) return absl::FailedPreconditionError(task.refusal);
  const std::set<std::string> machines =
      task.machines.empty() ? std::set<std::string>{""} : task.machines;
  if (std::ranges::count_if(record.runs(), IsOpen) >= kMaxOpenRuns * std::ssize(machines)) {
    return absl::ResourceExhaustedError(absl::StrCat(SubjectName(task.name), " has ", kMaxOpenRuns,
                                                     " runs that have not ended; wait for them"));
  }
  for (const std::string& machine_id : machines) {
    v1::TaskRun& run = AddRun(task, view, machine_id, now, record);
    run.set_idempotency_key(request.idempotency_key());
    if (request.has_timeout()) *run.mutable_timeout() = request.timeout();
    if (request.has_overrides()) *run.mutable_overrides() = request.overrides();
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::TaskRun> ReadRun(const store::ClusterView& view, const v1::RunName& name) {
  for (const v1::TaskRun& run : view.tasks.Get(TaskId(name.task())).runs()) {
    if (run.number() == name.number()) return Shown(view, run);
  }
  return absl::NotFoundError(
      absl::StrCat("no run ", name.number(), " of ", SubjectName(name.task()), " is kept"));
}

}  // namespace

v1::ListTasksResponse ListTasks(const store::ClusterView& view, const std::string& project,
                                absl::Time now) {
  v1::ListTasksResponse response;
  for (const auto& [id, task] : DefineTasks(view)) {
    if (!project.empty() && project != task.name.project()) continue;
    const v1::TaskRecord& record = view.tasks.Get(id);
    v1::TaskInfo& info = *response.add_tasks();
    *info.mutable_name() = task.name;
    if (record.has_succeeded_at()) *info.mutable_succeeded_at() = record.succeeded_at();
    DescribeRuns(task, view, record, now, info);
    DescribeSchedules(task, record, now, info);
  }
  return response;
}

absl::StatusOr<v1::StartTaskResponse> StartTask(const store::Mirror& mirror,
                                                const v1::StartTaskRequest& request,
                                                absl::Time now) {
  const std::string& key = request.idempotency_key();
  if (key.empty() || key.size() > 64)
    return absl::InvalidArgumentError("the idempotency key has 1 to 64 bytes");
  if (request.overrides().ByteSizeLong() > kMaxOverridesBytes)
    return absl::InvalidArgumentError(
        "the command and variables of a detached run have at most 32 KiB");
  if (request.has_timeout())
    UC_RETURN_IF_ERROR(checks::CheckDuration("--timeout", request.timeout()));
  const std::string id = TaskId(request.task());
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& writes) {
    v1::TaskRecord record = view.tasks.Get(id);
    if (std::ranges::count(record.runs(), key, &v1::TaskRun::idempotency_key) > 0)
      return absl::OkStatus();
    UC_RETURN_IF_ERROR(AddManualRuns(view, request, now, record));
    writes.puts.push_back(mirror.codec().Put(store::keys::kTasks + id, record));
    return absl::OkStatus();
  }));
  return mirror.Read([&](const store::ClusterView& view) {
    v1::StartTaskResponse response;
    for (const v1::TaskRun& run : view.tasks.Get(id).runs()) {
      if (run.idempotency_key() == key) *response.add_runs() = Shown(view, run);
    }
    return response;
  });
}

absl::StatusOr<v1::TaskRun> AwaitRun(const store::Mirror& mirror, const v1::RunName& name) {
  const auto has_ended = [&](const store::ClusterView& view) {
    return !IsOpen(ReadRun(view, name).value_or(v1::TaskRun()));
  };
  const absl::Status waited = mirror.Await(has_ended, kAwaitTimeout);
  if (!absl::IsDeadlineExceeded(waited)) UC_RETURN_IF_ERROR(waited);
  return mirror.Read([&](const store::ClusterView& view) { return ReadRun(view, name); });
}

absl::StatusOr<v1::TaskRun> CancelRun(const store::Mirror& mirror, const v1::RunName& name,
                                      absl::Time now) {
  const std::string id = TaskId(name.task());
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& writes) {
    v1::TaskRecord record = view.tasks.Get(id);
    v1::TaskRun* run = FindRun(record, name.number());
    if (run == nullptr || !IsOpen(*run)) return absl::OkStatus();
    EndRun(*run, v1::TaskRun::STATE_CANCELLED, "", now);
    writes.puts.push_back(mirror.codec().Put(store::keys::kTasks + id, record));
    return absl::OkStatus();
  }));
  return mirror.Read([&](const store::ClusterView& view) { return ReadRun(view, name); });
}

}  // namespace uc::tasks

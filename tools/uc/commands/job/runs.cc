#include "tools/uc/commands/job/runs.h"

#include "base/threads.h"
#include "client/logs.h"
#include "proto/stream_rules.h"
#include "tools/uc/framework/project_files.h"

namespace uc::cli {
namespace {

absl::StatusOr<v1::TaskInfo> InspectJob(Session& session, const v1::TaskName& name) {
  UC_ASSIGN_OR_RETURN(const auto list,
                      Tasks(session.client()).List(name.project(), session.cancellation()));
  for (const v1::TaskInfo& task : list.tasks()) {
    if (TaskId(task.name()) == TaskId(name)) return task;
  }
  return absl::NotFoundError(
      absl::StrCat(SubjectName(name), " is no job, and has had no detached run; see: uc job ls"));
}

// Returns the run once it has a container, or has ended without one.
absl::StatusOr<v1::TaskRun> AwaitClaim(Session& session, const v1::TaskName& job, v1::TaskRun run) {
  for (absl::Duration delay = absl::Milliseconds(50); run.state() == v1::TaskRun::STATE_PENDING;
       delay = std::min(2 * delay, absl::Seconds(1))) {
    if (!session.cancellation().Sleep(delay)) return absl::CancelledError("interrupted");
    UC_ASSIGN_OR_RETURN(const v1::TaskInfo task, InspectJob(session, job));
    const auto found = std::ranges::find(task.runs(), run.number(), &v1::TaskRun::number);
    if (found == task.runs().end()) return absl::NotFoundError("the run is no longer kept");
    if (delay == absl::Milliseconds(800) && found->state() == v1::TaskRun::STATE_PENDING)
      session.Progress("The run has not begun: " + found->detail());
    run = *found;
  }
  return run;
}

}  // namespace

void DeclareRunArguments(Syntax command, RunArguments& arguments, const std::string& number_help) {
  command.Name("JOB", "", arguments.job, "NAME[.PROJECT]").Required().Completes(NameKind::kService);
  command.Revision("RUN", arguments.number, number_help);
  command.Name("--project-name", "PROJECT", arguments.project, "The job's project");
}

absl::StatusOr<v1::TaskInfo> FindJob(Session& session, const std::string& project,
                                     const std::string& name) {
  UC_ASSIGN_OR_RETURN(const auto services, FindServices(session, project, {name}));
  return InspectJob(
      session, MakeTaskName(v1::TaskName::KIND_JOB, services[0].project(), services[0].service()));
}

absl::StatusOr<v1::TaskRun> ReadRunOutput(Session& session, const v1::TaskName& job,
                                          v1::TaskRun run, bool follow,
                                          const std::function<void(const v1::LogLine&)>& print) {
  if (follow) {
    UC_ASSIGN_OR_RETURN(run, AwaitClaim(session, job, run));
  }
  if (run.container().empty()) return run;
  v1::ReadLogsRequest request;
  request.add_selectors()->set_name(run.container());
  request.add_machines(run.machine_id());
  request.set_removed(true);
  v1::LogCursor cursor;
  const auto take = [&](const v1::LogBatch& batch) {
    Advance(cursor, batch);
    for (const std::string& warning : batch.warnings()) session.Warn(warning);
    for (const v1::LogLine& line : batch.lines()) print(line);
    return session.out().flush() ? absl::OkStatus()
                                 : absl::DataLossError("the output could not be written");
  };
  if (follow && IsOpen(run)) {
    request.set_follow(true);
    TaskGroup follower;
    // What this reading misses, the last one gets.
    follower.Run([&](const Cancellation& ended) {
      Logs(session.client()).Read(request, take, ended).IgnoreError();
    });
    UC_ASSIGN_OR_RETURN(run,
                        Tasks(session.client()).Await(job, run.number(), session.cancellation()));
  }
  request.set_follow(false);
  if (!cursor.positions().empty()) *request.mutable_cursor() = cursor;
  UC_RETURN_IF_ERROR(Logs(session.client()).Read(request, take, session.cancellation()));
  return run;
}

}  // namespace uc::cli

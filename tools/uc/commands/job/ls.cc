// `uc job ls` lists the jobs, or the runs of one.
#include "tools/uc/commands/job/runs.h"
#include "tools/uc/framework/project_files.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

struct JobLsFlags {
  std::string job;
  std::string project;
};

void PrintRuns(Session& session, const v1::TaskInfo& job) {
  const absl::Time now = absl::Now();
  Table rows = {{"RUN", "DUE", "TOOK", "MACHINE", "REVISION", "RESULT"}};
  for (const v1::TaskRun& run : job.runs()) {
    const absl::Time end = run.has_ended_at() ? FromProto(run.ended_at()) : now;
    rows.push_back({absl::StrCat(run.number()), FormatUtc(run.due_at()),
                    run.has_started_at() ? FormatElapsed(end - FromProto(run.started_at())) : "",
                    run.machine(), run.revision() == 0 ? "" : absl::StrCat(run.revision()),
                    DescribeRun(run)});
  }
  session.PrintTable(ArrayOf(job.runs(), RunJson), rows);
}

absl::StatusOr<ExitCode> RunJobLs(Session& session, const JobLsFlags& flags) {
  if (!flags.job.empty()) {
    UC_ASSIGN_OR_RETURN(const v1::TaskInfo job, FindJob(session, flags.project, flags.job));
    PrintRuns(session, job);
    return kDone;
  }
  UC_ASSIGN_OR_RETURN(Client* const client, ConnectFor(session, flags.project));
  UC_ASSIGN_OR_RETURN(const auto list, Tasks(*client).List(flags.project, session.cancellation()));
  const absl::Time now = absl::Now();
  Json json = Json::array();
  Table rows = {{"JOB", "SCHEDULE", "NEXT", "LAST RUN", "RESULT"}};
  for (const v1::TaskInfo& task : list.tasks()) {
    if (task.name().kind() != v1::TaskName::KIND_JOB) continue;
    json.push_back(TaskJson(task));
    rows.push_back({SubjectName(task.name()), DescribeSchedules(task.schedules()),
                    DescribeNext(task, now),
                    task.runs().empty() ? "never" : FormatAge(task.runs(0).due_at(), now),
                    task.runs().empty() ? "" : DescribeRun(task.runs(0))});
  }
  session.PrintTable(json, rows);
  return kDone;
}

}  // namespace

void DeclareJobLs(Syntax parent) {
  auto [command, flags] = parent.Command("ls", "List the jobs, or the runs of one", RunJobLs);
  command.Examples({"uc job ls", "uc job ls report"});
  command.Name("JOB", "", flags.job, "List the runs of this NAME[.PROJECT]")
      .Completes(NameKind::kService);
  command.Name("--project-name", "PROJECT", flags.project, "Only this project");
  command.Format();
}

}  // namespace uc::cli

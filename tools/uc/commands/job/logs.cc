// `uc job logs` prints the output of one run of a job.
#include "tools/uc/commands/job/runs.h"
#include "tools/uc/output/log_view.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

struct JobLogsFlags {
  RunArguments run;
  bool follow = false;
  bool utc = false;
};

absl::StatusOr<ExitCode> RunJobLogs(Session& session, const JobLogsFlags& flags) {
  UC_ASSIGN_OR_RETURN(const v1::TaskInfo job, FindJob(session, flags.run.project, flags.run.job));
  const auto found = std::ranges::find_if(job.runs(), [&](const v1::TaskRun& run) {
    if (flags.run.number != 0) return run.number() == flags.run.number;
    return !run.container().empty() || (flags.follow && IsOpen(run));
  });
  if (found == job.runs().end()) {
    return absl::NotFoundError(
        absl::StrCat("no such run is kept; see: uc job ls ", SubjectName(job.name())));
  }
  LogView view(session.console(), {.out = session.OutStyle(),
                                   .err = session.ErrStyle(),
                                   .json = session.json(),
                                   .utc = flags.utc});
  const absl::StatusOr<v1::TaskRun> run =
      ReadRunOutput(session, job.name(), *found, flags.follow,
                    [&](const v1::LogLine& line) { view.Print(line); });
  view.EndLine();
  if (flags.follow && absl::IsCancelled(run.status())) return kDone;
  UC_RETURN_IF_ERROR(run.status());
  session.Progress(absl::StrCat("Run ", run->number(), ": ", DescribeRun(*run)));
  return kDone;
}

}  // namespace

void DeclareJobLogs(Syntax parent) {
  auto [command, flags] = parent.Command("logs", "Show the output of a job's run", RunJobLogs);
  command.Examples({"uc job logs report", "uc job logs report 12"});
  DeclareRunArguments(command, flags.run, "The run's number (default: the latest)");
  command.Flag("-f,--follow", flags.follow, "Go on until the run ends");
  command.Flag("--utc", flags.utc, "Show times in UTC");
  command.Format();
}

}  // namespace uc::cli

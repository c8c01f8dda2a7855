// `uc job stop` cancels the runs of a job that have not ended.
#include "tools/uc/commands/job/runs.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

absl::StatusOr<ExitCode> RunJobStop(Session& session, const RunArguments& arguments) {
  UC_ASSIGN_OR_RETURN(const v1::TaskInfo job, FindJob(session, arguments.project, arguments.job));
  Json json = Json::array();
  std::string text;
  for (const v1::TaskRun& run : job.runs()) {
    if (!IsOpen(run) || (arguments.number != 0 && arguments.number != run.number())) continue;
    UC_ASSIGN_OR_RETURN(
        const v1::TaskRun ended,
        Tasks(session.client()).Cancel(job.name(), run.number(), session.cancellation()));
    json.push_back(RunJson(ended));
    absl::StrAppend(&text, "Run ", ended.number(), ": ", Printable(DescribeRun(ended)), "\n");
  }
  session.Print(json, text.empty() ? "No such run is under way.\n" : text);
  return kDone;
}

}  // namespace

void DeclareJobStop(Syntax parent) {
  auto [command, arguments] =
      parent.Command("stop", "Cancel a job's runs; its schedule goes on", RunJobStop);
  command.Examples({"uc job stop report"});
  DeclareRunArguments(command, arguments, "The run's number (default: all that have not ended)");
  command.Yes();
  command.Format();
}

}  // namespace uc::cli

#include "tools/uc/output/task_view.h"

#include "absl/strings/str_cat.h"
#include "proto/convert.h"

namespace uc::cli {

Json RunJson(const v1::TaskRun& run) {
  return {{"number", run.number()},
          {"state", EnumWord(run.state())},
          {"detail", run.detail()},
          {"machine", run.machine()},
          {"manual", !run.idempotency_key().empty()},
          {"due_at", TimeJson(run.due_at())},
          {"started_at", TimeJson(run.started_at())},
          {"ended_at", TimeJson(run.ended_at())},
          {"overlaps", run.overlaps()},
          {"revision", run.revision()},
          {"exit_code", run.has_exit_code() ? Json(run.exit_code()) : Json()}};
}

Json TaskJson(const v1::TaskInfo& task) {
  const auto schedule_json = [](const v1::Schedule& schedule) -> Json {
    return {{"cron", schedule.cron()}, {"timezone", schedule.timezone()}};
  };
  return {{"kind", EnumWord(task.name().kind())},
          {"project", task.name().project()},
          {"service", task.name().service()},
          {"schedules", ArrayOf(task.schedules(), schedule_json)},
          {"next_at", TimeJson(task.next_at())},
          {"succeeded_at", TimeJson(task.succeeded_at())},
          {"failing", task.has_failed()},
          {"overdue_since", TimeJson(task.overdue_since())},
          {"runs", ArrayOf(task.runs(), RunJson)}};
}

std::string DescribeRun(const v1::TaskRun& run) {
  return absl::StrCat(
      EnumWord(run.state()), run.detail().empty() ? "" : ": ", run.detail(),
      run.overlaps() == 0 ? "" : "; it kept out " + Count(run.overlaps(), "later run"));
}

std::string AgeOrNever(const google::protobuf::Timestamp& time, absl::Time now) {
  return time.seconds() == 0 ? "never" : FormatAge(time, now);
}

std::string DescribeNext(const v1::TaskInfo& task, absl::Time now) {
  if (task.has_overdue_since()) return "overdue";
  if (!task.has_next_at()) return "-";
  return "in " + FormatElapsed(std::max(FromProto(task.next_at()) - now, absl::ZeroDuration()));
}

}  // namespace uc::cli

#include "proto/diagnosis/task_diagnosis.h"

#include "absl/strings/str_cat.h"
#include "proto/convert.h"
#include "proto/task_names.h"

namespace uc {
namespace {

struct TaskWords {
  // The first word of the findings' kinds.
  std::string kind;
  std::string title;
  // The command that starts a run.
  std::string command;
};

TaskWords WordsFor(const v1::TaskName& name) {
  const std::string subject = SubjectName(name);
  const std::string data = name.service().empty() ? "the cluster's state" : subject;
  switch (name.kind()) {
    case v1::TaskName::KIND_BACKUP:
      return {"backup", "The backup of " + data, "uc backup now " + subject};
    case v1::TaskName::KIND_PROOF:
      return {"proof", "The proof of the backup of " + data, "uc backup verify " + subject};
    case v1::TaskName::KIND_PRUNE:
      return {"backup_prune", "The removal of old backups", "uc backup prune"};
    default:
      return {"job", "The job " + subject, ""};
  }
}

std::string MinuteOf(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", FromProto(time), absl::UTCTimeZone());
}

}  // namespace

void DiagnoseTasks(const v1::ClusterReport& report, Diagnosis& found) {
  for (const v1::TaskInfo& task : report.tasks()) {
    const TaskWords words = WordsFor(task.name());
    const std::string subject = SubjectName(task.name());
    if (task.has_failed()) {
      const v1::TaskRun& run = task.failed();
      const bool job = words.command.empty();
      found.problems.push_back(
          {words.kind + "_failed", subject,
           absl::StrCat(words.title, " failed on ", run.machine(), " at ", MinuteOf(run.ended_at()),
                        ": ", run.detail()),
           job ? "See its output" : "Once the cause is fixed",
           job ? absl::StrCat("uc job logs ", subject, " ", run.number()) : words.command});
    }
    if (task.has_overdue_since()) {
      found.problems.push_back(
          {words.kind + "_overdue", subject,
           absl::StrCat(words.title, " was due at ", MinuteOf(task.overdue_since()),
                        ", and is late: ", task.overdue_reason()),
           "See which machines can take it", "uc machine ls"});
    }
  }
}

}  // namespace uc

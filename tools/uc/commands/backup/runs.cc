// `uc backup now`, `verify` and `prune` start runs of their tasks, and wait for them.
#include "tools/uc/commands/backup/subjects.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

struct BackupRunFlags {
  v1::TaskName::Kind kind = v1::TaskName::KIND_BACKUP;
  Words names;
};

absl::StatusOr<std::vector<v1::TaskName>> ChooseTasks(Session& session,
                                                      const BackupRunFlags& flags) {
  UC_ASSIGN_OR_RETURN(const std::string local_project, ConnectForBackups(session, flags.names));
  UC_ASSIGN_OR_RETURN(const auto list, Tasks(session.client()).List("", session.cancellation()));
  std::vector<v1::TaskName> all;
  for (const v1::TaskInfo& task : list.tasks()) {
    if (task.name().kind() == flags.kind) all.push_back(task.name());
  }
  if (all.empty())
    return absl::FailedPreconditionError(
        "backups are off; run: uc backup set --to REPOSITORY --password-file FILE");
  std::vector<v1::TaskName> named;
  for (const std::string& name : flags.names) {
    UC_ASSIGN_OR_RETURN(named.emplace_back(), FindSubject(all, name, local_project));
  }
  return flags.names.empty() ? all : named;
}

absl::StatusOr<ExitCode> RunBackupTasks(Session& session, const BackupRunFlags& flags) {
  UC_ASSIGN_OR_RETURN(const std::vector<v1::TaskName> names, ChooseTasks(session, flags));
  Tasks tasks(session.client());
  std::vector<std::pair<v1::TaskName, v1::TaskRun>> runs;
  for (const v1::TaskName& name : names) {
    v1::StartTaskRequest request;
    *request.mutable_task() = name;
    UC_ASSIGN_OR_RETURN(const auto started, tasks.Start(request, session.cancellation()));
    for (const v1::TaskRun& run : started.runs()) runs.emplace_back(name, run);
  }
  Json json = Json::array();
  bool all_well = true;
  for (auto& [name, run] : runs) {
    // The run stays pending for when its machine is back.
    if (!run.detail().ends_with(" is down")) {
      const absl::StatusOr<v1::TaskRun> ended =
          tasks.Await(name, run.number(), session.cancellation());
      if (!ended.ok())
        return session.PartlyDone(ended.status().message(), "The runs go on. See: uc backup ls");
      run = *ended;
    }
    const bool nothing_to_do =
        run.state() == v1::TaskRun::STATE_SKIPPED && flags.kind == v1::TaskName::KIND_BACKUP;
    all_well = all_well && (run.state() == v1::TaskRun::STATE_SUCCEEDED || nothing_to_do);
    Json entry = {{"project", name.project()}, {"service", name.service()}};
    entry.update(RunJson(run));
    json.push_back(entry);
    if (!session.json())
      session.out() << Printable(absl::StrCat(SubjectName(name), " on ", run.machine(), " ",
                                              DescribeRun(run)))
                    << std::endl;
  }
  session.PrintJson(json);
  return all_well ? kDone : kFailed;
}

Syntax DeclareBackupTask(Syntax parent, v1::TaskName::Kind kind, const char* name,
                         const char* help) {
  auto [command, flags] = parent.Command(name, help, RunBackupTasks);
  flags.kind = kind;
  if (kind != v1::TaskName::KIND_PRUNE)
    command.Many("SERVICE", "", flags.names,
                 "NAME[.PROJECT], or `cluster` for its state (default: all)");
  command.Yes();
  command.Format();
  return command;
}

}  // namespace

void DeclareBackupNow(Syntax parent) {
  DeclareBackupTask(parent, v1::TaskName::KIND_BACKUP, "now", "Make backups, and wait for them")
      .Examples({"uc backup now", "uc backup now db"});
}

void DeclareBackupVerify(Syntax parent) {
  DeclareBackupTask(parent, v1::TaskName::KIND_PROOF, "verify",
                    "Prove the newest backups, by starting services on them")
      .Examples({"uc backup verify db"});
}

void DeclareBackupPrune(Syntax parent) {
  DeclareBackupTask(parent, v1::TaskName::KIND_PRUNE, "prune",
                    "Delete the backups that have expired, as happens daily")
      .Examples({"uc backup prune"});
}

}  // namespace uc::cli

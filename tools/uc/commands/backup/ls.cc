// `uc backup ls` shows how the backups stand, or lists the snapshots of one service.
#include "base/bytes.h"
#include "client/backups.h"
#include "tools/uc/commands/backup/snapshot_json.h"
#include "tools/uc/commands/backup/subjects.h"
#include "tools/uc/output/task_view.h"

namespace uc::cli {
namespace {

struct BackupLsFlags {
  std::string name;
  bool all = false;
};

std::string DescribeBackupState(const v1::TaskInfo& backup, const v1::TaskInfo& proof) {
  if (backup.has_failed()) return "backup " + DescribeRun(backup.failed());
  if (proof.has_failed()) return "proof " + DescribeRun(proof.failed());
  if (backup.has_overdue_since()) return backup.overdue_reason();
  return backup.runs().empty() ? "" : DescribeRun(backup.runs(0));
}

absl::StatusOr<ExitCode> PrintBackupTasks(Session& session) {
  UC_ASSIGN_OR_RETURN(const auto list, Tasks(session.client()).List("", session.cancellation()));
  std::map<std::string, v1::TaskInfo> proofs;
  for (const v1::TaskInfo& task : list.tasks()) {
    if (task.name().kind() == v1::TaskName::KIND_PROOF) proofs[SubjectName(task.name())] = task;
  }
  if (proofs.empty())
    session.Warn("backups are off; run: uc backup set --to REPOSITORY --password-file FILE");
  const absl::Time now = absl::Now();
  Json json = Json::array();
  Table rows = {{"NAME", "BACKED UP", "PROVEN", "NEXT", "STATE"}};
  for (const v1::TaskInfo& task : list.tasks()) {
    if (task.name().kind() != v1::TaskName::KIND_JOB) json.push_back(TaskJson(task));
    if (task.name().kind() != v1::TaskName::KIND_BACKUP) continue;
    const v1::TaskInfo& proof = proofs[SubjectName(task.name())];
    rows.push_back({SubjectName(task.name()), AgeOrNever(task.succeeded_at(), now),
                    AgeOrNever(proof.succeeded_at(), now), DescribeNext(task, now),
                    DescribeBackupState(task, proof)});
  }
  session.PrintTable(json, rows);
  return kDone;
}

absl::StatusOr<ExitCode> RunBackupLs(Session& session, const BackupLsFlags& flags) {
  UC_ASSIGN_OR_RETURN(const std::string local_project,
                      ConnectForBackups(session, flags.name.empty() ? Words() : Words{flags.name}));
  if (flags.name.empty() && !flags.all) return PrintBackupTasks(session);
  UC_ASSIGN_OR_RETURN(const auto list, Backups(session.client()).List(session.cancellation()));
  v1::TaskName subject;
  if (!flags.all) {
    UC_ASSIGN_OR_RETURN(subject,
                        FindSubject(SubjectsOf(list.snapshots()), flags.name, local_project));
  }
  const Style style = session.OutStyle();
  Json json = Json::array();
  Table rows = {{"ID", "TIME", "NAME", "KIND", "MACHINE", "SIZE", "IMAGE"}};
  for (const v1::Snapshot& one : list.snapshots()) {
    if (!flags.all && (one.project() != subject.project() || one.service() != subject.service()))
      continue;
    json.push_back(SnapshotJson(one));
    rows.push_back({one.id().substr(0, 8), FormatUtc(one.time()), SubjectName(one),
                    EnumWord(one.kind()), one.machine(),
                    one.bytes() == 0 ? "" : FormatBytes(one.bytes()), style.Show(one.image())});
  }
  session.PrintTable(json, rows, {"IMAGE"});
  return kDone;
}

}  // namespace

void DeclareBackupLs(Syntax parent) {
  auto [command, flags] =
      parent.Command("ls", "Show how the backups stand, or list a service's", RunBackupLs);
  command.Examples({"uc backup ls", "uc backup ls db"});
  command.Name("SERVICE", "", flags.name, "List the snapshots of this NAME[.PROJECT]")
      .Excludes(command.Flag("-a,--all", flags.all, "List every snapshot in the repository"));
  command.Format();
}

}  // namespace uc::cli

// `uc backup restore` puts a backup in the place of a service's data.
#include "client/backups.h"
#include "tools/uc/commands/backup/snapshot_json.h"
#include "tools/uc/commands/backup/subjects.h"
#include "tools/uc/framework/time_flag.h"

namespace uc::cli {
namespace {

struct BackupRestoreFlags {
  std::string name;
  v1::RestoreBackupRequest request;
};

std::string FormatRestore(const v1::RestorePlan& plan) {
  const v1::Snapshot& snapshot = plan.snapshot();
  std::string text = absl::StrCat(
      "Restore ", absl::StrJoin(snapshot.volumes(), ", "), " on ", plan.machine(), ", from the ",
      snapshot.kind() == v1::Snapshot::KIND_DUMP ? "dump " : "backup ", snapshot.id().substr(0, 8),
      " of ", FormatUtc(snapshot.time()), " (", FormatAge(snapshot.time(), absl::Now()), ").\n");
  if (plan.replaced().empty()) return text;
  absl::StrAppend(&text, "The present data of ", absl::StrJoin(plan.replaced(), ", "),
                  " is kept under another name.\n");
  if (!plan.services().empty())
    absl::StrAppend(&text, "Down once the backup is fetched, for the switch: ",
                    absl::StrJoin(plan.services(), ", "), ".\n");
  return text;
}

Json RestoreJson(const v1::RestorePlan& plan, const std::optional<v1::RestoreResult>& result) {
  return {{"snapshot", SnapshotJson(plan.snapshot())},
          {"machine", plan.machine()},
          {"replaced", ArrayOf(plan.replaced())},
          {"services", ArrayOf(plan.services())},
          {"warnings", ArrayOf(plan.warnings())},
          {"result", result ? Json{{"kept", ObjectOf(result->kept())},
                                   {"problems", ArrayOf(result->problems())}}
                            : Json()}};
}

absl::StatusOr<ExitCode> RunBackupRestore(Session& session, const BackupRestoreFlags& flags) {
  UC_ASSIGN_OR_RETURN(const std::string local_project, ConnectForBackups(session, {flags.name}));
  Backups backups(session.client());
  UC_ASSIGN_OR_RETURN(const auto list, backups.List(session.cancellation()));
  UC_ASSIGN_OR_RETURN(const v1::TaskName subject,
                      FindSubject(SubjectsOf(list.snapshots()), flags.name, local_project));
  if (subject.service().empty())
    return absl::InvalidArgumentError(
        "a cluster comes back on a fresh machine, with: uc cluster restore REPOSITORY USER@HOST");
  v1::RestoreBackupRequest request = flags.request;
  request.set_project(subject.project());
  request.set_service(subject.service());
  v1::RestorePlan plan;
  const auto follow = [&](const v1::RestoreEvent& event) {
    if (event.has_plan()) plan = event.plan();
    if (event.has_progress()) session.Progress(event.progress());
  };
  request.set_dry_run(true);
  UC_RETURN_IF_ERROR(backups.Restore(request, follow, session.cancellation()).status());
  (session.json() ? session.err() : session.out())
      << PrintableLines(FormatRestore(plan)) << std::flush;
  for (const std::string& warning : plan.warnings()) session.Warn(warning);
  if (session.flags().dry_run) {
    session.PrintJson(RestoreJson(plan, std::nullopt));
    return kDone;
  }
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));

  request.set_dry_run(false);
  request.set_snapshot_id(plan.snapshot().id());
  request.set_machine(plan.machine());
  const absl::StatusOr<v1::RestoreResult> result =
      backups.Restore(request, follow, session.cancellation());
  if (!result.ok()) return session.Unfinished(result.status());
  std::string text = absl::StrCat("Restored ", SubjectName(subject), " on ", plan.machine(), ".\n");
  for (const auto& [volume, kept] : std::map(result->kept().begin(), result->kept().end()))
    absl::StrAppend(&text, "The former data of ", volume, " stays until you run: uc volume rm ",
                    kept, "\n");
  session.Print(RestoreJson(plan, *result), PrintableLines(text));
  for (const std::string& problem : result->problems()) session.Warn(problem);
  return result->problems().empty() ? kDone : kUnfinished;
}

}  // namespace

void DeclareBackupRestore(Syntax parent) {
  auto [command, flags] =
      parent.Command("restore", "Put a backup in the place of a service's data", RunBackupRestore);
  command.Examples({"uc backup restore db", "uc backup restore db --at 2d -m m2"});
  v1::RestoreBackupRequest& request = flags.request;
  command.Name("SERVICE", "", flags.name, "NAME[.PROJECT]").Required();
  command.Name("-m,--machine", "MACHINE", *request.mutable_machine(),
               "Where the data goes (default: where it is)");
  command.Value(
      "--at", "TIME", "Take the last backup up to this age, date or time",
      [&request](const std::string& text) { return ParseTimeFlag(text, *request.mutable_at()); });
  command.Name("--snapshot", "ID", *request.mutable_snapshot_id(),
               "Take this one, from `uc backup ls SERVICE`");
  command.PlanFlags();
}

}  // namespace uc::cli

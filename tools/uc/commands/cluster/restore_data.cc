#include "tools/uc/commands/cluster/restore_data.h"

#include "client/volumes.h"
#include "proto/task_names.h"

namespace uc::cli {

absl::StatusOr<bool> RestoreLostVolumes(Session& session, const v1::BackupRepository& repository,
                                        const std::vector<v1::Snapshot>& snapshots) {
  Backups backups(session.client());
  // The backup's own credentials may have been changed since.
  v1::SetBackupsRequest settings;
  *settings.mutable_settings()->mutable_repository() = repository;
  UC_RETURN_IF_ERROR(backups.Set(settings, session.cancellation()).status());
  UC_ASSIGN_OR_RETURN(const auto volumes,
                      Volumes(session.client()).Find({}, session.cancellation()));
  std::set<std::string> lost;
  std::set<std::string> present;
  for (const v1::VolumeInfo& one : volumes.volumes())
    (one.absence().empty() ? present : lost).insert(one.volume().name());
  for (const std::string& volume : present) lost.erase(volume);
  bool complete = true;
  for (size_t left = snapshots.size(); left > 0; --left) {
    const v1::Snapshot& snapshot = snapshots[left - 1];
    const auto has_any = [&](const std::set<std::string>& names) {
      return std::ranges::find_first_of(snapshot.volumes(), names) != snapshot.volumes().end();
    };
    if (snapshot.kind() == v1::Snapshot::KIND_DRAFT || !has_any(lost) || has_any(present)) continue;
    for (const std::string& volume : snapshot.volumes()) present.insert(volume);
    std::erase_if(lost, [&](const std::string& volume) { return present.contains(volume); });
    session.Progress(absl::StrCat("Restoring the data of ", SubjectName(snapshot), " from ",
                                  FormatUtc(snapshot.time())));
    v1::RestoreBackupRequest request;
    request.set_project(snapshot.project());
    request.set_service(snapshot.service());
    request.set_snapshot_id(snapshot.id());
    request.set_no_start(true);
    const absl::Status restored =
        backups.Restore(request, nullptr, session.cancellation()).status();
    if (absl::IsCancelled(restored)) return restored;
    if (!restored.ok()) {
      session.PrintError(absl::StrCat(restored.message(), "\nTo try again: uc backup restore ",
                                      SubjectName(snapshot)));
      complete = false;
    }
  }
  if (!lost.empty())
    session.Warn(absl::StrCat("there is no backup of ", absl::StrJoin(lost, ", "),
                              "; to start without such a volume: uc volume rm VOLUME -m MACHINE"));
  return complete;
}

}  // namespace uc::cli

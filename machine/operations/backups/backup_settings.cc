#include "machine/operations/backups/backup_settings.h"

#include "base/status.h"
#include "resolver/checks.h"

namespace uc::backups {
namespace {

constexpr absl::Duration kRepositoryTestTimeout = absl::Seconds(45);

// Opens the repository or creates it, and returns whether it had to. Either way restic writes to
// it, if only a lock. The keys of an SFTP server are added to `repository`.
absl::StatusOr<bool> TestRepository(const Host& host, v1::BackupRepository& repository,
                                    const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto restic, OpenRepository(host, repository, cancellation));
  absl::Status status =
      restic->Run({.arguments = {"cat", "config"}, .timeout = kRepositoryTestTimeout}).status();
  const bool create = absl::IsNotFound(status);
  if (create)
    status = restic->Run({.arguments = {"init"}, .timeout = kRepositoryTestTimeout}).status();
  // Only a repository that has been opened can be found locked.
  if (!status.ok() && !absl::IsAborted(status)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the repository cannot be used, so nothing was changed: ", status.message()));
  }
  repository.set_known_hosts(restic->KnownHosts());
  return create;
}

void ForgetBackupRuns(const store::ClusterView& view, store::Transaction& writes) {
  for (const auto& [id, row] : view.tasks.rows) {
    // The scheduler deletes what one transaction has no room for, if it has no task any more.
    if (row.value.name().kind() != v1::TaskName::KIND_JOB &&
        writes.deletes.size() < store::Transaction::kMaxWrites / 2)
      writes.deletes.push_back({store::keys::kTasks + id});
  }
}

}  // namespace

v1::BackupSummary Summarize(const store::ClusterView& view) {
  const v1::BackupSettings& settings = view.backup_settings.Get("");
  v1::BackupSummary summary;
  summary.set_repository(settings.repository().url());
  *summary.mutable_schedule() = settings.schedule();
  if (!settings.has_schedule()) summary.mutable_schedule()->set_cron("0 3 * * *");
  v1::Retention& keep = *summary.mutable_keep() = settings.keep();
  if (settings.has_keep()) return summary;
  keep.set_daily(7);
  keep.set_weekly(4);
  keep.set_monthly(6);
  return summary;
}

absl::StatusOr<v1::BackupSummary> SetBackups(const Host& host, const v1::SetBackupsRequest& request,
                                             const Cancellation& cancellation) {
  v1::BackupSettings given = request.settings();
  if (given.has_schedule())
    UC_RETURN_IF_ERROR(checks::CheckSchedule("--schedule", given.schedule()));
  if (given.has_keep()) UC_RETURN_IF_ERROR(checks::CheckRetention("--keep", given.keep()));
  bool created = false;
  if (given.has_repository() && !request.off()) {
    UC_ASSIGN_OR_RETURN(created, TestRepository(host, *given.mutable_repository(), cancellation));
  }
  UC_RETURN_IF_ERROR(host.mirror.Update([&](const store::ClusterView& view,
                                            store::Transaction& writes) {
    const v1::BackupSettings& before = view.backup_settings.Get("");
    v1::BackupSettings after = before;
    if (given.has_repository()) *after.mutable_repository() = given.repository();
    if (given.has_schedule()) *after.mutable_schedule() = given.schedule();
    if (given.has_keep()) *after.mutable_keep() = given.keep();
    if (request.off()) after.Clear();
    if (!request.off() && !after.has_repository())
      return absl::FailedPreconditionError("backups are off, so give --to and --password-file too");
    // The earlier runs say nothing about another repository.
    if (created || after.repository().url() != before.repository().url())
      ForgetBackupRuns(view, writes);
    writes.puts.push_back(host.mirror.codec().Put(store::keys::kBackupSettings, after));
    return absl::OkStatus();
  }));
  v1::BackupSummary summary = host.mirror.Read(Summarize);
  summary.set_created(created);
  return summary;
}

absl::StatusOr<v1::ListBackupsResponse> ListBackups(const Host& host,
                                                    const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const auto restic, OpenRepository(host, cancellation));
  absl::StatusOr<std::vector<v1::Snapshot>> snapshots = restic->ListSnapshots();
  if (!snapshots.ok()) return absl::FailedPreconditionError(snapshots.status().message());
  v1::ListBackupsResponse response;
  *response.mutable_summary() = host.mirror.Read(Summarize);
  for (v1::Snapshot& snapshot : *snapshots) {
    if (snapshot.kind() != v1::Snapshot::KIND_DRAFT)
      *response.add_snapshots() = std::move(snapshot);
  }
  return response;
}

}  // namespace uc::backups

#include "client/backups.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "client/transport/calls.h"
#include "proto/restic/backup_file.h"
#include "proto/restic/restic.h"
#include "uc/v1/backup.grpc.pb.h"

namespace uc {
namespace {

using BackupsStub = v1::Backups::Stub;

// The daemon gives up on the repository before this.
constexpr absl::Duration kRepositoryCallTimeout = absl::Minutes(3);

}  // namespace

absl::StatusOr<v1::BackupSummary> Backups::Set(const v1::SetBackupsRequest& request,
                                               const Cancellation& cancellation) {
  return Call(transport_, &BackupsStub::SetBackups, request, cancellation, kRepositoryCallTimeout);
}

absl::StatusOr<v1::ListBackupsResponse> Backups::List(const Cancellation& cancellation) {
  return Call(transport_, &BackupsStub::ListBackups, v1::ListBackupsRequest(), cancellation,
              kRepositoryCallTimeout);
}

absl::StatusOr<v1::RestoreResult> Backups::Restore(
    const v1::RestoreBackupRequest& request,
    const std::function<void(const v1::RestoreEvent&)>& on_event,
    const Cancellation& cancellation) {
  v1::RestoreResult result;
  const auto note = [&](const v1::RestoreEvent& event) {
    if (event.has_result()) result = event.result();
    if (on_event) on_event(event);
    return absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(ReadAll(transport_, &BackupsStub::RestoreBackup, request, note, cancellation));
  return result;
}

absl::StatusOr<ClusterInRepository> ReadClusterFrom(const v1::BackupRepository& repository,
                                                    const std::string& snapshot_id,
                                                    const Cancellation& cancellation) {
  std::error_code error;
  UC_ASSIGN_OR_RETURN(
      const auto restic,
      Restic::Open(repository, {.temporary_folder = std::filesystem::temp_directory_path(error),
                                .cancellation = &cancellation}));
  ClusterInRepository found;
  UC_ASSIGN_OR_RETURN(found.snapshots, restic->ListSnapshots());
  v1::Snapshot chosen;
  for (const v1::Snapshot& one : found.snapshots) {
    if (one.kind() != v1::Snapshot::KIND_CLUSTER || !one.id().starts_with(snapshot_id)) continue;
    if (!chosen.id().empty() && chosen.cluster_id() != one.cluster_id()) {
      return absl::InvalidArgumentError(
          "the repository has backups of several clusters; choose one with --snapshot ID, from: "
          "restic snapshots --tag kind=cluster");
    }
    chosen = one;
  }
  if (chosen.id().empty())
    return absl::NotFoundError("the repository has no such backup of a cluster's state");
  std::erase_if(found.snapshots,
                [&](const v1::Snapshot& one) { return one.cluster_id() != chosen.cluster_id(); });
  std::string file;
  UC_RETURN_IF_ERROR(restic->Dump(chosen, [&](absl::string_view piece) {
    absl::StrAppend(&file, piece);
    return absl::OkStatus();
  }));
  UC_ASSIGN_OR_RETURN(found.backup, DecodeBackup(file));
  return found;
}

}  // namespace uc

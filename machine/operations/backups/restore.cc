#include "machine/operations/backups/restore.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/container_config.h"
#include "machine/operations/backups/restore_survey.h"
#include "machine/operations/storage/data_locks.h"
#include "proto/text.h"

namespace uc::backups {
namespace {

// Carries out one call of RestoreBackup.
class Restorer {
 public:
  using Task = v1::VolumeTask;

  Restorer(const RestoreDependencies& deps, const v1::RestoreBackupRequest& request)
      : deps_(deps), request_(request), locks_(deps.mirror, deps.session) {}

  absl::Status Run(const std::vector<v1::Snapshot>& snapshots) {
    if (!request_.dry_run()) UC_RETURN_IF_ERROR(locks_.LockVolumes());
    const std::vector<storage::MachineVolumes> machines = deps_.inventory.ListMachineVolumes();
    UC_ASSIGN_OR_RETURN(survey_, deps_.mirror.Read([&](const store::ClusterView& view) {
      return SurveyRestore(view, machines, snapshots, request_);
    }));
    v1::RestoreEvent event;
    *event.mutable_plan() = survey_.plan;
    deps_.send(event);
    if (request_.dry_run()) return absl::OkStatus();

    absl::Status status = Fetch();
    if (status.ok()) status = Hold();
    const bool switched = status.ok();
    if (switched) status = Switch();
    for (const auto& [volume, scratch] : scratch_)
      LogIfError("removing " + scratch,
                 Perform(storage::MakeTask(Task::KIND_REMOVE, scratch)).status());
    locks_.Release();
    if (!status.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat(status.message(), switched ? "\nNo data is lost, but only a part may have "
                                                    "been restored; run the same command again."
                                                  : "\nNothing has changed."));
    }
    if (!request_.no_start()) StartServices();
    *event.mutable_result() = result_;
    deps_.send(event);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<v1::VolumeReport> Perform(Task task) const {
    task.set_lock_revision(locks_.Revisions().at(volumes::kMoveLock));
    return deps_.inventory.Perform(survey_.target, task);
  }

  void ReportProgress(const std::string& text) const {
    v1::RestoreEvent event;
    event.set_progress(text);
    deps_.send(event);
  }

  absl::Status Fetch() {
    ReportProgress("Fetching the backup to " + survey_.target.name);
    Task task = storage::MakeTask(Task::KIND_FETCH_BACKUP, "");
    *task.mutable_snapshot() = survey_.plan.snapshot();
    UC_ASSIGN_OR_RETURN(const v1::VolumeReport report, Perform(task));
    scratch_ = {report.scratch().begin(), report.scratch().end()};
    for (const std::string& volume : task.snapshot().volumes()) {
      if (!scratch_.contains(volume))
        result_.add_problems(
            absl::StrCat("the dump has nothing for ", volume, ", which stays as it is"));
    }
    return absl::OkStatus();
  }

  // Returns once nothing runs on the volumes.
  absl::Status Hold() {
    for (const auto& [project, services] : survey_.services)
      UC_RETURN_IF_ERROR(locks_.LockProject(project));
    if (!survey_.plan.replaced().empty() && !survey_.plan.services().empty())
      ReportProgress("Stopping " + absl::StrJoin(survey_.plan.services(), ", "));
    for (bool busy = true; std::exchange(busy, false);) {
      if (deps_.gone()) return absl::CancelledError("the restore was cancelled");
      for (const auto& [volume, scratch] : scratch_) {
        UC_ASSIGN_OR_RETURN(const v1::VolumeReport report,
                            Perform(storage::MakeTask(Task::KIND_HOLD, volume)));
        busy = busy || report.busy();
      }
      if (busy) absl::SleepFor(absl::Milliseconds(50));
    }
    return absl::OkStatus();
  }

  absl::Status Switch() {
    const storage::Inventory& inventory = deps_.inventory;
    for (const auto& [volume, scratch] : scratch_) {
      Task task = storage::MakeTask(Task::KIND_REPLACE, volume);
      if (!request_.project().empty())
        (*task.mutable_volume()->mutable_labels())[replicas::kProjectLabel] = request_.project();
      task.mutable_move_record()->set_staging(scratch);
      task.mutable_move_record()->set_kept(storage::KeptName(volume, "replaced"));
      UC_RETURN_IF_ERROR(Perform(task).status());
      if (survey_.target.Has(volume)) (*result_.mutable_kept())[volume] = task.move_record().kept();
      UC_RETURN_IF_ERROR(inventory.WriteLocation(volume, survey_.target, true, locks_.Guards()));
      for (const storage::MachineVolumes& machine : survey_.gone)
        UC_RETURN_IF_ERROR(inventory.WriteLocation(volume, machine, false, locks_.Guards()));
    }
    return absl::OkStatus();
  }

  void StartServices() {
    for (const auto& [project, services] : survey_.services) {
      if (services.empty()) continue;
      ReportProgress(absl::StrCat("Starting ", absl::StrJoin(services, ", "), " of ", project));
      v1::Deployment deployment;
      deployment.set_project(project);
      deployment.mutable_author()->set_command("backup restore");
      deployment.mutable_restore()->Add(services.begin(), services.end());
      const absl::Status deployed = Annotate(deps_.deploy(deployment), project);
      if (!deployed.ok()) result_.add_problems(ValidUtf8(deployed.message()));
    }
  }

  const RestoreDependencies& deps_;
  const v1::RestoreBackupRequest& request_;
  storage::DataLocks locks_;
  RestoreSurvey survey_;
  // The scratch volumes, by the volumes that they are to replace.
  std::map<std::string, std::string> scratch_;
  v1::RestoreResult result_;
};

}  // namespace

absl::Status RestoreBackup(const RestoreDependencies& deps,
                           const std::vector<v1::Snapshot>& snapshots,
                           const v1::RestoreBackupRequest& request) {
  return Restorer(deps, request).Run(snapshots);
}

}  // namespace uc::backups

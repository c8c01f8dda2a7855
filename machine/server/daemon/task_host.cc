#include "machine/server/daemon/task_host.h"

#include <map>
#include <memory>

#include "absl/time/clock.h"
#include "base/log.h"
#include "machine/cluster/membership/backup.h"
#include "machine/containers/replicas/one_off.h"
#include "machine/operations/backups/expiry.h"
#include "machine/operations/backups/make_backup.h"
#include "machine/operations/backups/proof.h"
#include "machine/operations/lifecycle/one_off_placement.h"
#include "machine/server/daemon/one_offs.h"

namespace uc::daemon {
namespace {

using RunResult = tasks::Runner::Result;

// A run that is taken up after a boot waits this long for Docker.
constexpr absl::Duration kRunEngineTimeout = absl::Minutes(2);

RunResult RunJob(Member& member, const v1::TaskName& task, const v1::TaskRun& run,
                 const Cancellation& cancellation) {
  const absl::StatusOr<replicas::OneOff::ExitResult> ended =
      RunDetached(member, task, run, cancellation);
  if (!ended.ok()) return {.detail = std::string(ended.status().message())};
  RunResult result = {
      ended->failure.empty() ? v1::TaskRun::STATE_SUCCEEDED : v1::TaskRun::STATE_FAILED,
      ended->failure};
  if (ended->start_error.empty()) result.exit_code = ended->exit_code;
  return result;
}

RunResult Execute(Member& member, const v1::TaskName& task, const v1::TaskRun& run,
                  const Cancellation& cancellation) {
  for (const absl::Time deadline = absl::Now() + kRunEngineTimeout;
       absl::Now() < deadline && !cancellation.cancelled();) {
    if (member.replicas().AwaitEngine(absl::Milliseconds(500)).ok()) break;
  }
  if (task.kind() == v1::TaskName::KIND_JOB) return RunJob(member, task, run, cancellation);
  const backups::Host host = BackupHostOf(member);
  const absl::StatusOr<std::string> done =
      task.kind() == v1::TaskName::KIND_BACKUP  ? backups::MakeBackup(host, task, cancellation)
      : task.kind() == v1::TaskName::KIND_PROOF ? backups::ProveBackup(host, task, cancellation)
      : task.kind() == v1::TaskName::KIND_PRUNE
          ? backups::Prune(host, cancellation)
          : absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
  if (done.ok()) return {v1::TaskRun::STATE_SUCCEEDED, *done};
  return {
      absl::IsOutOfRange(done.status()) ? v1::TaskRun::STATE_SKIPPED : v1::TaskRun::STATE_FAILED,
      std::string(done.status().message())};
}

}  // namespace

absl::StatusOr<v1::GetBackupResponse> TakeBackup(const Member& member) {
  v1::GetBackupResponse result;
  const absl::StatusOr<int64_t> revision = member.mirror().store().Revision();
  if (revision.ok()) member.mirror().AwaitRevision(*revision).IgnoreError();
  UC_ASSIGN_OR_RETURN(v1::StoreCopy copy, member.mirror().Export());
  result.set_current(revision.ok() && copy.revision() >= *revision);
  *result.mutable_backup() =
      membership::MakeBackup(member.membership().keys(), std::move(copy), absl::Now());
  return result;
}

backups::Host BackupHostOf(Member& member) {
  return {.mirror = member.mirror(),
          .engine = member.engine(),
          .replicas = member.replicas(),
          .folders = member.folders(),
          .machine_id = member.machine().id(),
          .export_cluster = [&member]() -> absl::StatusOr<v1::Backup> {
            UC_ASSIGN_OR_RETURN(v1::GetBackupResponse taken, TakeBackup(member));
            return std::move(*taken.mutable_backup());
          },
          .fetch_image =
              [&member](const v1::ServiceSpec& spec, const Cancellation& cancellation) {
                return FetchImageOf(member, spec, cancellation);
              }};
}

tasks::Runner::Executor ExecutorOf(Member& member) {
  return {
      .execute =
          [&member](const auto& task, const auto& run, const Cancellation& cancellation) {
            return Execute(member, task, run, cancellation);
          },
      .list_containers = [&member] { return replicas::OneOff::ListDetached(member.replicas()); },
      .remove_container =
          [&member](const std::string& name) {
            if (const auto one_off = replicas::OneOff::Adopt(member.replicas(), name))
              LogIfError("removing " + name, one_off->BeginRemoval());
          }};
}

tasks::Placer MakeJobPlacer(Member& member) {
  const auto snapshots = std::make_shared<std::map<std::string, rollout::ClusterSnapshot>>();
  return [&member, snapshots](const v1::TaskName& task) {
    if (!snapshots->contains(task.project())) {
      (*snapshots)[task.project()] = rollout::TakeSnapshot(
          member.mirror(), member.peers(), task.project(), rollout::ClusterSnapshot::kForPlanning);
    }
    v1::ServiceName name;
    name.set_project(task.project());
    name.set_service(task.service());
    return member.mirror().Read([&](const store::ClusterView& view) {
      return lifecycle::PlaceOneOff(view, snapshots->at(task.project()), name);
    });
  };
}

}  // namespace uc::daemon

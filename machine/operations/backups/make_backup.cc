#include "machine/operations/backups/make_backup.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/bytes.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/replicas/pause.h"
#include "machine/containers/streams/tasks.h"
#include "machine/operations/backups/changed_files.h"
#include "machine/operations/backups/expiry.h"
#include "proto/convert.h"
#include "proto/restic/backup_file.h"
#include "proto/task_names.h"

namespace uc::backups {
namespace {

constexpr absl::Duration kDefaultMaxPause = absl::Seconds(30);
// The service is paused once no more than this is left to read, or after this many live passes.
constexpr int64_t kSmallChangeBytes = 32 << 20;
constexpr size_t kSmallChangeFiles = 2000;
constexpr absl::Duration kProbeTimeout = absl::Seconds(45);
constexpr int kMaxDrafts = 3;
constexpr int kMaxBrokenPauses = 3;

// Carries out one call of MakeBackup.
class BackupMaker {
 public:
  BackupMaker(const Host& host, const Restic& restic, const Cancellation& cancellation)
      : host_(host), restic_(restic), cancellation_(cancellation) {}

  absl::StatusOr<std::string> Run(const v1::TaskName& task) {
    host_.mirror.Read([&](const store::ClusterView& view) { Survey(view, task); });
    if (task.service().empty()) return SaveCluster();
    UC_RETURN_IF_ERROR(FindFolders());
    if (target_.dumps() &&
        host_.engine.InspectContainer(replica_).value_or(docker::ContainerInfo()).running)
      return SaveDump();
    if (!snapshot_.paths().empty()) UC_RETURN_IF_ERROR(SaveFiles());
    UC_RETURN_IF_ERROR(unreachable_);
    if (!snapshot_.paths().empty()) return summary_;
    if (target_.dumps()) return absl::FailedPreconditionError("the service is not running");
    return absl::OutOfRangeError("the machine has none of its volumes");
  }

 private:
  void Survey(const store::ClusterView& view, const v1::TaskName& task) {
    const Owner owner(task.project(), task.service());
    target_ = FindTargets(view)[owner];
    for (const std::string& volume : target_.volumes[host_.machine_id]) {
      volumes_[volume] =
          view.volume_locations.Get(store::keys::VolumeLocationId(volume, host_.machine_id)).made();
    }
    snapshot_.set_cluster_id(view.settings.Get("").id());
    snapshot_.set_project(task.project());
    snapshot_.set_service(task.service());
    snapshot_.set_machine(view.MachineName(host_.machine_id));
    if (const v1::Replica* replica = FirstReplica(view, owner, host_.machine_id)) {
      replica_ = replica->name();
      snapshot_.set_image(replica->image());
      snapshot_.set_revision(replica->revision());
      snapshot_.set_slot(replica->slot());
    } else if (const v1::ServiceSpec* spec = CommittedSpec(view, task.project(), task.service())) {
      snapshot_.set_image(spec->container().image());
    }
    for (const v1::TaskRun& run : view.tasks.Get(TaskId(task)).runs()) {
      if (run.state() == v1::TaskRun::STATE_SUCCEEDED && run.machine_id() == host_.machine_id)
        since_ = FromProto(run.ended_at());
    }
  }

  // Adds the volumes that can be copied to the snapshot, and notes why any other cannot.
  absl::Status FindFolders() {
    for (const auto& [name, made] : volumes_) {
      const absl::StatusOr<docker::Engine::Volume> volume = host_.replicas.volumes().Find(name);
      if (absl::IsNotFound(volume.status())) {
        if (made)
          unreachable_.Update(absl::FailedPreconditionError(
              absl::StrCat("the volume ", name,
                           " is gone; restore it, or forget it with: uc volume rm ", name)));
      } else if (!volume.ok()) {
        return volume.status();
      } else if (!volumes::IsPlain(*volume)) {
        unreachable_.Update(absl::FailedPreconditionError(
            absl::StrCat("the volume ", name,
                         " has a driver or options of its own, so uc cannot reach its data; "
                         "give x-backup a `dump`, or name the mount under `exclude`")));
      } else {
        snapshot_.add_volumes(name);
        snapshot_.add_paths(volume->mountpoint());
      }
    }
    return absl::OkStatus();
  }

  absl::Status Retry(const std::function<absl::Status()>& work) const {
    return RetryWhileLocked(restic_, work, cancellation_);
  }

  absl::StatusOr<std::string> SaveStream(v1::Snapshot::Kind kind, const std::string& path,
                                         const Restic::Producer& produce) {
    snapshot_.set_kind(kind);
    snapshot_.clear_paths();
    snapshot_.add_paths(path);
    std::string id;
    int64_t bytes = 0;
    const auto input = [&](const Restic::Sink& sink) -> absl::Status {
      bytes = 0;
      UC_RETURN_IF_ERROR(produce([&](absl::string_view piece) {
        bytes += std::ssize(piece);
        return sink(piece);
      }));
      return bytes > 0 ? absl::OkStatus() : absl::FailedPreconditionError("the dump is empty");
    };
    UC_RETURN_IF_ERROR(Retry([&]() -> absl::Status {
      UC_ASSIGN_OR_RETURN(id, restic_.Backup(snapshot_, input));
      return absl::OkStatus();
    }));
    return absl::StrCat(id, ", ", FormatBytes(bytes));
  }

  absl::StatusOr<std::string> SaveCluster() {
    UC_ASSIGN_OR_RETURN(const v1::Backup backup, host_.export_cluster());
    // Any machine may make it, and each backup follows on the last.
    snapshot_.set_machine("cluster");
    return SaveStream(v1::Snapshot::KIND_CLUSTER, "/cluster.backup",
                      [&](const Restic::Sink& sink) { return sink(EncodeBackup(backup)); });
  }

  absl::StatusOr<std::string> SaveDump() {
    // A dump stands for the volumes that have data, and must fill them again.
    for (int at = snapshot_.paths_size() - 1; at >= 0; --at) {
      std::error_code error;
      if (std::filesystem::is_empty(snapshot_.paths(at), error))
        snapshot_.mutable_volumes()->DeleteSubrange(at, 1);
    }
    return SaveStream(v1::Snapshot::KIND_DUMP, "/" + SubjectName(snapshot_) + ".dump",
                      [&](const Restic::Sink& sink) {
                        return Annotate(streams::RunPiped(*host_.engine.streams(), replica_,
                                                          target_.options.dump(), {.output = sink},
                                                          cancellation_),
                                        "the dump");
                      });
  }

  absl::Status SaveFiles() {
    const absl::Time began = absl::Now();
    absl::Status status;
    absl::Status broken;
    int attempts = 0;
    do {
      broken = absl::OkStatus();
      status = Retry([&] {
        UC_RETURN_IF_ERROR(MakeDrafts());
        return MakePausedPass(broken);
      });
    } while (++attempts < kMaxBrokenPauses && status.ok() && !broken.ok());
    if (!broken.ok()) status.Update(absl::FailedPreconditionError(broken.message()));
    // Deleting may have to wait for other machines, so a sound copy is made first.
    if (attempts > 1) {
      status.Update(
          Annotate(ForgetPasses(began, status.ok() ? pass_began_ : absl::InfiniteFuture()),
                   "deleting a copy that is not sound"));
    }
    return status;
  }

  std::set<std::string> Volumes() const {
    return {snapshot_.volumes().begin(), snapshot_.volumes().end()};
  }

  ChangedFiles FindChanges() const {
    return ChangedFiles::Find({snapshot_.paths().begin(), snapshot_.paths().end()}, since_);
  }

  // Copies the files while they are in use, until little is left for the pause.
  absl::Status MakeDrafts() {
    UC_ASSIGN_OR_RETURN(const auto writers, replicas::Pause::WritersOf(host_.replicas, Volumes()));
    paused_ = std::ranges::any_of(writers, [](const auto& one) { return one.second.running; });
    snapshot_.set_kind(v1::Snapshot::KIND_DRAFT);
    int64_t before = INT64_MAX;
    for (int draft = 0; paused_ && draft < kMaxDrafts; ++draft) {
      const ChangedFiles changes = FindChanges();
      // Another pass is of no use if the service changes its files as fast as they are read.
      if ((changes.changed_bytes <= kSmallChangeBytes &&
           changes.paths.size() <= kSmallChangeFiles) ||
          changes.changed_bytes > before / 4 * 3)
        break;
      before = changes.changed_bytes;
      const absl::Time marked = changes.Mark();
      const absl::Status saved = restic_.Backup(snapshot_).status();
      // Files that are in use may vanish before they are read.
      if (!absl::IsDataLoss(saved)) UC_RETURN_IF_ERROR(saved);
      since_ = marked;
    }
    if (!paused_ || before != INT64_MAX) return absl::OkStatus();
    // The service must not wait for a repository that is down or locked.
    return restic_.Run({.arguments = {"cat", "config"}, .timeout = kProbeTimeout}).status();
  }

  // Sets `broken` if a snapshot may have been saved that is not sound.
  absl::Status MakePausedPass(absl::Status& broken) {
    const absl::Duration limit =
        target_.options.has_max_pause() ? FromProto(target_.options.max_pause()) : kDefaultMaxPause;
    pass_began_ = absl::Now();
    const auto pause = replicas::Pause::Begin(host_.replicas, Volumes(), limit);
    if (!pause.ok()) return absl::FailedPreconditionError(pause.status().message());
    const ChangedFiles changes = FindChanges();
    changes.Mark();
    snapshot_.set_kind(v1::Snapshot::KIND_FILES);
    snapshot_.set_bytes(changes.total_bytes);
    const absl::StatusOr<std::string> id = restic_.Backup(
        snapshot_, nullptr,
        paused_ ? absl::Trunc(pass_began_ + limit - absl::Now(), absl::Milliseconds(1))
                : absl::InfiniteDuration());
    if (absl::IsDeadlineExceeded(id.status())) {
      return absl::DeadlineExceededError(absl::StrCat(
          "the service was paused for its limit of ", absl::FormatDuration(limit), ", with ",
          FormatBytes(changes.changed_bytes),
          " to read; if the repository is up, give x-backup a `dump` or a longer `max_pause`: ",
          id.status().message()));
    }
    if (!absl::IsDataLoss(id.status())) UC_RETURN_IF_ERROR(id.status());
    broken = id.ok() ? (*pause)->CheckUnbroken() : id.status();
    summary_ = absl::StrCat(id.value_or(""), ", ", FormatBytes(changes.total_bytes));
    if (paused_)
      absl::StrAppendFormat(&summary_, ", paused for %.1fs",
                            absl::ToDoubleSeconds(absl::Now() - pass_began_));
    return absl::OkStatus();
  }

  absl::Status ForgetPasses(absl::Time from, absl::Time until) const {
    UC_ASSIGN_OR_RETURN(const std::vector<v1::Snapshot> snapshots, restic_.ListSnapshots());
    std::vector<std::string> ids;
    for (const v1::Snapshot& one : snapshots) {
      if (one.machine() == snapshot_.machine() && one.cluster_id() == snapshot_.cluster_id() &&
          SubjectName(one) == SubjectName(snapshot_) && FromProto(one.time()) >= from &&
          FromProto(one.time()) < until)
        ids.push_back(one.id());
    }
    return Forget(restic_, ids, cancellation_);
  }

  const Host& host_;
  const Restic& restic_;
  const Cancellation& cancellation_;

  Target target_;
  // The volumes on this machine, and whether each is known to have been made.
  std::map<std::string, bool> volumes_;
  std::string replica_;
  v1::Snapshot snapshot_;
  absl::Status unreachable_;
  // The repository has the files that have not changed since this time.
  absl::Time since_ = absl::InfinitePast();
  absl::Time pass_began_;
  // Whether any container has to be paused.
  bool paused_ = false;
  std::string summary_;
};

}  // namespace

absl::StatusOr<std::string> MakeBackup(const Host& host, const v1::TaskName& task,
                                       const Cancellation& cancellation) {
  if (host.engine.streams() == nullptr)
    return absl::UnimplementedError("the engine runs no commands");
  UC_ASSIGN_OR_RETURN(const auto restic, OpenRepository(host, cancellation));
  return BackupMaker(host, *restic, cancellation).Run(task);
}

}  // namespace uc::backups

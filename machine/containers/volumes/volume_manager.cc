#include "machine/containers/volumes/volume_manager.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/containers/volumes/staging.h"
#include "proto/project_files.h"
#include "resolver/validate.h"
#include "uc/v1/volume_task.pb.h"

namespace uc::volumes {
namespace {

using Task = v1::VolumeTask;

constexpr char kMoveRecordPrefix[] = "departures/";
// The value of each of these labels is the name of another volume.
constexpr char kStagingForLabel[] = "uc.staging-for";
constexpr char kStagedInLabel[] = "uc.staged-in";
constexpr char kKeptFromLabel[] = "uc.kept-from";

std::string LabelOf(const docker::Engine::Volume& volume, const char* label) {
  const auto found = volume.labels().find(label);
  return found == volume.labels().end() ? "" : found->second;
}

docker::VolumeConfig ConfigOf(const docker::Engine::Volume& volume) {
  return {volume.name(),
          volume.driver(),
          {volume.options().begin(), volume.options().end()},
          {volume.labels().begin(), volume.labels().end()}};
}

absl::Status RequirePlain(const docker::Engine::Volume& volume) {
  if (IsPlain(volume)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the volume ", volume.name(),
                   " has a driver or options of its own, so uc cannot reach its data"));
}

bool IsEmptyOrMissing(const std::string& folder) {
  std::error_code error;
  return std::filesystem::is_empty(folder, error) || error == std::errc::no_such_file_or_directory;
}

absl::Status IgnoreNotFound(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

}  // namespace

bool IsPlain(const docker::Engine::Volume& volume) {
  return (volume.driver().empty() || volume.driver() == "local") && volume.options().empty();
}

absl::Status VolumeManager::CheckAvailable(const std::string& volume) {
  const absl::MutexLock lock(&mutex_);
  if (HoldRevision(volume) != 0)
    return absl::FailedPreconditionError("the volume " + volume + " is being moved");
  UC_ASSIGN_OR_RETURN(const auto move_record,
                      database_.Load<v1::MoveRecord>(kMoveRecordPrefix + volume));
  if (!move_record) return absl::OkStatus();
  const std::string target = mirror_.Read(
      [&](const store::ClusterView& view) { return view.MachineName(move_record->target_id()); });
  return absl::FailedPreconditionError(absl::StrCat("a move of the volume ", volume,
                                                    " was cut off; finish it with: uc volume move ",
                                                    volume, " ", target));
}

absl::StatusOr<docker::Engine::Volume> VolumeManager::Find(const std::string& volume) {
  UC_RETURN_IF_ERROR(CheckAvailable(volume));
  const absl::MutexLock lock(&change_mutex_);
  return InspectCompleted(volume);
}

absl::StatusOr<docker::Engine::Volume> VolumeManager::Ensure(const docker::VolumeConfig& config,
                                                             const v1::ProjectFiles& seed,
                                                             const OpenBlob& open_blob) {
  const KeyedMutex::Lock creating(creating_, config.name);
  if (auto found = Find(config.name); !absl::IsNotFound(found.status())) return found;
  if (!HasArchive(seed)) {
    const absl::MutexLock lock(&change_mutex_);
    UC_RETURN_IF_ERROR(engine_.CreateVolume(config));
  } else {
    UC_ASSIGN_OR_RETURN(const ByteSource source,
                        Annotate(ReadArchive(seed, open_blob), seed.path()));
    const absl::Status seeded = Stage(
        config.name, source, RulesFor(seed),
        [&](const std::string& staging, const std::string&) { return Adopt(config, staging); });
    // AlreadyExists means that an import or a move has created the volume first.
    if (!absl::IsAlreadyExists(seeded)) UC_RETURN_IF_ERROR(seeded);
  }
  return Find(config.name);
}

absl::StatusOr<v1::VolumeReport> VolumeManager::Perform(const Task& task,
                                                        const TaskStreams& streams,
                                                        const Cancellation& cancellation) {
  if (task.kind() != Task::KIND_LIST) UC_RETURN_IF_ERROR(ValidateVolumeName(task.volume().name()));
  ForgetEndedCopies();
  v1::VolumeReport report;
  UC_RETURN_IF_ERROR(Dispatch(task, streams, cancellation, report));
  return report;
}

absl::Status VolumeManager::Dispatch(const Task& task, const TaskStreams& streams,
                                     const Cancellation& cancellation, v1::VolumeReport& report) {
  const std::string& volume = task.volume().name();
  switch (task.kind()) {
    case Task::KIND_LIST:
      return List(report);
    case Task::KIND_CREATE: {
      UC_ASSIGN_OR_RETURN(*report.add_volumes(), Ensure(ConfigOf(task.volume())));
      return absl::OkStatus();
    }
    case Task::KIND_REMOVE:
      return Remove(volume);
    case Task::KIND_EXPORT: {
      UC_ASSIGN_OR_RETURN(const std::string folder, FolderOf(volume));
      return PackTree(folder, streams.out);
    }
    case Task::KIND_IMPORT: {
      UC_RETURN_IF_ERROR(Import(volume, streams.in));
      UC_ASSIGN_OR_RETURN(*report.add_volumes(), Find(volume));
      return absl::OkStatus();
    }
    case Task::KIND_HOLD: {
      UC_ASSIGN_OR_RETURN(const bool stopped, Hold(volume, task.lock_revision()));
      report.set_busy(!stopped);
      return absl::OkStatus();
    }
    case Task::KIND_SEND_CHANGES:
      return SendChanges(task, streams.out, cancellation, report);
    case Task::KIND_APPLY_CHANGES:
      return ApplyChanges(task, streams.in, cancellation, report);
    case Task::KIND_CHECK_UNCHANGED:
      return CheckUnchanged(task);
    case Task::KIND_SEAL:
      return Seal(task);
    case Task::KIND_ADOPT:
      return Adopt(ConfigOf(task.volume()), task.move_record().staging());
    case Task::KIND_SET_ASIDE:
      return SetAside(volume);
    case Task::KIND_UNSEAL:
      return Unseal(volume);
    case Task::KIND_REPLACE:
      return Replace(task);
    default:
      return absl::UnimplementedError("its daemon is too old; run: uc machine upgrade");
  }
}

absl::StatusOr<std::vector<docker::Engine::Volume>> VolumeManager::ListWithUsers() {
  UC_ASSIGN_OR_RETURN(std::vector<docker::Engine::Volume> volumes, engine_.ListVolumes());
  for (const auto& [name, container] : users_.containers_by_volume()) {
    const auto volume = std::ranges::find(volumes, name, &docker::Engine::Volume::name);
    if (volume != volumes.end() && std::ranges::count(volume->used_by(), container) == 0 &&
        engine_.InspectContainer(container).ok()) {
      volume->add_used_by(container);
    }
  }
  return volumes;
}

absl::Status VolumeManager::RequireUnused(const std::string& volume) {
  UC_ASSIGN_OR_RETURN(const std::vector<docker::Engine::Volume> volumes, ListWithUsers());
  for (const docker::Engine::Volume& one : volumes) {
    if (one.name() != volume || one.used_by().empty()) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the volume ", volume, " is in use by ", absl::StrJoin(one.used_by(), ", ")));
  }
  return absl::OkStatus();
}

absl::Status VolumeManager::List(v1::VolumeReport& report) {
  UC_ASSIGN_OR_RETURN(const auto move_records,
                      database_.LoadAll<v1::MoveRecord>(kMoveRecordPrefix));
  UC_ASSIGN_OR_RETURN(const std::vector<docker::Engine::Volume> volumes, ListWithUsers());
  report.mutable_move_records()->insert(move_records.begin(), move_records.end());
  report.mutable_volumes()->Add(volumes.begin(), volumes.end());
  return absl::OkStatus();
}

absl::Status VolumeManager::Remove(const std::string& volume) {
  {
    const absl::MutexLock lock(&mutex_);
    if (HoldRevision(volume) != 0)
      return absl::FailedPreconditionError("the volume " + volume + " is being moved");
  }
  UC_RETURN_IF_ERROR(RequireUnused(volume));
  {
    const absl::MutexLock lock(&change_mutex_);
    if (filling_.contains(volume))
      return absl::FailedPreconditionError("the volume " + volume + " is being filled");
  }
  absl::Status removed = engine_.RemoveVolume(volume);
  UC_RETURN_IF_ERROR(IgnoreNotFound(removed));
  UC_RETURN_IF_ERROR(database_.Delete(kMoveRecordPrefix + volume));
  return removed;
}

absl::StatusOr<std::string> VolumeManager::FolderOf(const std::string& volume) {
  const absl::MutexLock lock(&change_mutex_);
  UC_ASSIGN_OR_RETURN(const docker::Engine::Volume found, InspectCompleted(volume));
  UC_RETURN_IF_ERROR(RequirePlain(found));
  return found.mountpoint();
}

absl::StatusOr<bool> VolumeManager::ExistsEmpty(const std::string& volume) {
  const absl::StatusOr<docker::Engine::Volume> found = Find(volume);
  if (absl::IsNotFound(found.status())) return false;
  UC_RETURN_IF_ERROR(found.status());
  UC_RETURN_IF_ERROR(RequirePlain(*found));
  if (!IsEmptyOrMissing(found->mountpoint())) {
    return absl::AlreadyExistsError(absl::StrCat(
        "the volume ", volume,
        " has data, which an import never overwrites; choose another name, or first: uc volume rm ",
        volume));
  }
  UC_RETURN_IF_ERROR(RequireUnused(volume));
  return true;
}

absl::Status VolumeManager::Import(const std::string& volume, const ByteSource& source) {
  UC_RETURN_IF_ERROR(ExistsEmpty(volume).status());
  return Stage(
      volume, source, {}, [&](const std::string& staging, const std::string& tree) -> absl::Status {
        UC_ASSIGN_OR_RETURN(const bool exists, ExistsEmpty(volume));
        if (!exists) return Adopt({.name = volume}, staging);
        const absl::MutexLock lock(&change_mutex_);
        UC_ASSIGN_OR_RETURN(const docker::Engine::Volume empty, engine_.InspectVolume(volume));
        UC_RETURN_IF_ERROR(RenameTree(tree, empty.mountpoint()));
        LogIfError("removing " + staging, RemoveStaging(staging));
        return absl::OkStatus();
      });
}

absl::Status VolumeManager::FillStaging(
    const std::string& volume, const std::string& staging, bool create,
    const std::function<absl::Status(const std::string& folder)>& fill) {
  {
    const absl::MutexLock lock(&change_mutex_);
    if (create) UC_RETURN_IF_ERROR(RemoveStaleStaging(volume));
    filling_.insert(staging);
  }
  const auto create_and_fill = [&]() -> absl::Status {
    if (create) {
      UC_RETURN_IF_ERROR(
          engine_.CreateVolume({.name = staging, .labels = {{kStagingForLabel, volume}}}));
    }
    UC_ASSIGN_OR_RETURN(const docker::Engine::Volume made, engine_.InspectVolume(staging));
    return fill(made.mountpoint());
  };
  absl::Status status = create_and_fill();
  const absl::MutexLock lock(&change_mutex_);
  filling_.erase(staging);
  if (!status.ok()) LogIfError("removing " + staging, RemoveStaleStaging(volume));
  return status;
}

absl::Status VolumeManager::Stage(const std::string& volume, const ByteSource& source,
                                  UnpackRules rules, const UseStaged& use) {
  const std::string staging = NewStagingName();
  return FillStaging(volume, staging, /*create=*/true, [&](const std::string& folder) {
    UC_RETURN_IF_ERROR(
        UnpackTree(source, folder + kPartialFolder, LimitToFreeSpace(rules, folder)));
    UC_RETURN_IF_ERROR(SyncTree(folder));
    UC_RETURN_IF_ERROR(RenameTree(folder + kPartialFolder, folder + kCompleteFolder));
    return use(staging, folder + kCompleteFolder);
  });
}

absl::Status VolumeManager::Adopt(docker::VolumeConfig config, const std::string& staging) {
  const absl::MutexLock lock(&change_mutex_);
  if (absl::IsNotFound(engine_.InspectVolume(config.name).status())) {
    UC_ASSIGN_OR_RETURN(const docker::Engine::Volume copy, engine_.InspectVolume(staging));
    if (!PathExists(copy.mountpoint() + kCompleteFolder))
      return absl::NotFoundError("the copy is gone");
    config.labels[kStagedInLabel] = staging;
    UC_RETURN_IF_ERROR(engine_.CreateVolume(config));
  }
  UC_ASSIGN_OR_RETURN(const docker::Engine::Volume made, InspectCompleted(config.name));
  if (LabelOf(made, kStagedInLabel) == staging) return absl::OkStatus();
  return absl::AlreadyExistsError("it has another volume called " + config.name);
}

absl::StatusOr<docker::Engine::Volume> VolumeManager::InspectCompleted(const std::string& volume) {
  UC_ASSIGN_OR_RETURN(docker::Engine::Volume found, engine_.InspectVolume(volume));
  const std::string staging = LabelOf(found, kStagedInLabel);
  if (staging.empty()) return found;
  const absl::StatusOr<docker::Engine::Volume> copy = engine_.InspectVolume(staging);
  UC_RETURN_IF_ERROR(IgnoreNotFound(copy.status()));
  if (!copy.ok() || LabelOf(*copy, kStagingForLabel) != volume) return found;
  if (PathExists(copy->mountpoint() + kCompleteFolder))
    UC_RETURN_IF_ERROR(RenameTree(copy->mountpoint() + kCompleteFolder, found.mountpoint()));
  LogIfError("removing " + staging, RemoveStaging(staging));
  return found;
}

// Removes the staging volumes that earlier attempts to fill the volume have left.
absl::Status VolumeManager::RemoveStaleStaging(const std::string& volume) {
  UC_RETURN_IF_ERROR(IgnoreNotFound(InspectCompleted(volume).status()));
  UC_ASSIGN_OR_RETURN(const std::vector<docker::Engine::Volume> volumes, engine_.ListVolumes());
  for (const docker::Engine::Volume& one : volumes) {
    if (LabelOf(one, kStagingForLabel) == volume && !filling_.contains(one.name()))
      UC_RETURN_IF_ERROR(RemoveStaging(one.name()));
  }
  return absl::OkStatus();
}

absl::Status VolumeManager::RemoveStaging(const std::string& staging) {
  UC_ASSIGN_OR_RETURN(const docker::Engine::Volume copy, engine_.InspectVolume(staging));
  // A removal that is cut off must leave nothing that looks complete.
  if (PathExists(copy.mountpoint() + kCompleteFolder))
    UC_RETURN_IF_ERROR(
        RenameTree(copy.mountpoint() + kCompleteFolder, copy.mountpoint() + kPartialFolder));
  return engine_.RemoveVolume(staging);
}

int64_t VolumeManager::HoldRevision(const std::string& volume) {
  const auto hold = holds_.find(volume);
  if (hold == holds_.end()) return 0;
  const int64_t locked_at = mirror_.Read(
      [](const store::ClusterView& view) { return view.locks.ModRevision(kMoveLock); });
  if (hold->second == locked_at) return locked_at;
  holds_.erase(hold);
  return 0;
}

absl::StatusOr<bool> VolumeManager::Hold(const std::string& volume, int64_t lock_revision) {
  UC_RETURN_IF_ERROR(mirror_.AwaitRevision(lock_revision));
  {
    const absl::MutexLock lock(&mutex_);
    holds_[volume] = std::max(HoldRevision(volume), lock_revision);
    if (HoldRevision(volume) != lock_revision)
      return absl::AbortedError("the move has lost its lock");
  }
  return users_.release_volume(volume);
}

absl::Status VolumeManager::Seal(const Task& task) {
  const absl::MutexLock lock(&mutex_);
  if (HoldRevision(task.volume().name()) != task.lock_revision()) {
    return absl::AbortedError("its replicas have been free to run since the copy was made");
  }
  return database_.Save(kMoveRecordPrefix + task.volume().name(), task.move_record());
}

absl::Status VolumeManager::Unseal(const std::string& volume) {
  const absl::MutexLock lock(&change_mutex_);
  UC_ASSIGN_OR_RETURN(const auto move_record,
                      database_.Load<v1::MoveRecord>(kMoveRecordPrefix + volume));
  if (!move_record) return absl::OkStatus();
  const absl::StatusOr<docker::Engine::Volume> kept = engine_.InspectVolume(move_record->kept());
  UC_RETURN_IF_ERROR(IgnoreNotFound(kept.status()));
  if (kept.ok() && !IsEmptyOrMissing(kept->mountpoint())) {
    return absl::FailedPreconditionError(
        absl::StrCat("the data of ", volume, " has been set aside as ", kept->name(), "; remove ",
                     volume, ", and export that into a new one"));
  }
  return database_.Delete(kMoveRecordPrefix + volume);
}

absl::Status VolumeManager::SetAside(const std::string& volume) {
  const absl::MutexLock lock(&change_mutex_);
  UC_ASSIGN_OR_RETURN(const auto move_record,
                      database_.Load<v1::MoveRecord>(kMoveRecordPrefix + volume));
  if (!move_record) return absl::OkStatus();
  UC_ASSIGN_OR_RETURN(const std::vector<docker::Engine::Volume> volumes, engine_.ListVolumes());
  for (const docker::Engine::Volume& old : volumes) {
    if (old.name() != volume) continue;
    for (const std::string& container : old.used_by()) {
      if (!users_.owns_container(container))
        return absl::FailedPreconditionError(absl::StrCat("the volume ", volume,
                                                          " is in use by the container ", container,
                                                          ", which is not uc's"));
      UC_RETURN_IF_ERROR(IgnoreNotFound(engine_.RemoveContainer(container)));
    }
    UC_RETURN_IF_ERROR(
        engine_.CreateVolume({.name = move_record->kept(), .labels = {{kKeptFromLabel, volume}}}));
    UC_ASSIGN_OR_RETURN(const docker::Engine::Volume kept,
                        engine_.InspectVolume(move_record->kept()));
    if (!IsEmptyOrMissing(old.mountpoint()))
      UC_RETURN_IF_ERROR(RenameTree(old.mountpoint(), kept.mountpoint()));
    UC_RETURN_IF_ERROR(engine_.RemoveVolume(volume));
  }
  return database_.Delete(kMoveRecordPrefix + volume);
}

absl::Status VolumeManager::Replace(const Task& task) {
  const std::string& volume = task.volume().name();
  const v1::MoveRecord& names = task.move_record();
  UC_ASSIGN_OR_RETURN(const std::string content, FolderOf(names.staging()));
  const absl::StatusOr<std::string> folder = FolderOf(volume);
  if (absl::IsNotFound(folder.status())) {
    const std::string staging = NewStagingName();
    return FillStaging(volume, staging, /*create=*/true, [&](const std::string& staged) {
      UC_RETURN_IF_ERROR(RenameTree(content, staged + kCompleteFolder));
      return Adopt(ConfigOf(task.volume()), staging);
    });
  }
  UC_RETURN_IF_ERROR(folder.status());
  UC_RETURN_IF_ERROR(
      engine_.CreateVolume({.name = names.kept(), .labels = {{kKeptFromLabel, volume}}}));
  UC_ASSIGN_OR_RETURN(const std::string kept, FolderOf(names.kept()));
  // The old data is never in a scratch volume, which may be removed at any time.
  UC_RETURN_IF_ERROR(ExchangeTrees(content, kept));
  const absl::MutexLock lock(&mutex_);
  if (HoldRevision(volume) != task.lock_revision())
    return absl::AbortedError("the restore has lost its lock");
  return ExchangeTrees(kept, *folder);
}

}  // namespace uc::volumes

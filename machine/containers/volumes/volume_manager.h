// Creates, fills, copies and removes this machine's volumes.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/keyed_mutex.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/volumes/tree.h"
#include "machine/host/docker/engine.h"

namespace uc::v1 {
class MoveRecord;
class VolumeReport;
class VolumeTask;
}  // namespace uc::v1

namespace uc::volumes {

class TreeReceiver;
class TreeSender;

// The name of the store lock that a volume move holds, besides the locks of the projects.
inline constexpr char kMoveLock[] = ".move";

// The input and the output of a volume task that has them.
struct TaskStreams {
  ByteSource in;
  ByteSink out;
};

// Returns whether the volume's data is a folder of the engine's own, which can be copied and
// renamed.
bool IsPlain(const docker::Engine::Volume& volume);

// Manages this machine's volumes, and performs this machine's part in a volume move. Thread-safe.
//
// No volume ever has only part of its content. The content is unpacked into a staging volume first.
// Only then is the real volume created, with a label that names the staging volume, and given the
// content by one rename. Any operation that finds a volume whose staging volume still exists
// finishes that rename first.
class VolumeManager {
 public:
  // The callbacks through which the manager reaches the replicas that use volumes.
  struct Users {
    // Wakes the replicas that use the volume, so that they call CheckAvailable again. Returns true
    // if none of them is running or about to run.
    std::function<bool(const std::string& volume)> release_volume;
    // Returns whether the container belongs to one of this machine's replicas.
    std::function<bool(const std::string& container)> owns_container;
    // Returns the replicas' containers by volume. The engine does not know that a container uses a
    // volume if it mounts only a part of it.
    std::function<std::multimap<std::string, std::string>()> containers_by_volume = [] {
      return std::multimap<std::string, std::string>();
    };
  };

  VolumeManager(docker::Engine& engine, sqlite::Database& database, const store::Mirror& mirror,
                Users users)
      : engine_(engine), database_(database), mirror_(mirror), users_(std::move(users)) {}

  // Returns why no container may run on the volume now, or OK.
  absl::Status CheckAvailable(const std::string& volume);

  // Returns the volume for a container that is to use it. Fails if CheckAvailable does.
  absl::StatusOr<docker::Engine::Volume> Find(const std::string& volume);
  // Returns the volume as Find does, but first creates it if it is missing. If `seed` has an
  // archive, that is the new volume's content.
  absl::StatusOr<docker::Engine::Volume> Ensure(const docker::VolumeConfig& config,
                                                const v1::ProjectFiles& seed = {},
                                                const OpenBlob& open_blob = {});

  // Performs one of the tasks that volume_task.proto describes.
  absl::StatusOr<v1::VolumeReport> Perform(const v1::VolumeTask& task, const TaskStreams& streams,
                                           const Cancellation& cancellation);

 private:
  absl::Status Dispatch(const v1::VolumeTask& task, const TaskStreams& streams,
                        const Cancellation& cancellation, v1::VolumeReport& report);
  absl::StatusOr<std::vector<docker::Engine::Volume>> ListWithUsers();
  absl::Status RequireUnused(const std::string& volume);
  absl::Status List(v1::VolumeReport& report);
  absl::Status Remove(const std::string& volume);
  absl::StatusOr<std::string> FolderOf(const std::string& volume);
  absl::Status Import(const std::string& volume, const ByteSource& source);
  // Returns whether the volume exists, or an error if an import could not fill it.
  absl::StatusOr<bool> ExistsEmpty(const std::string& volume);

  // Calls `fill` with the folder of `staging`, a staging volume for `volume`. If `create` is set,
  // it first creates that volume. The staging volume is removed unless `fill` succeeds.
  absl::Status FillStaging(const std::string& volume, const std::string& staging, bool create,
                           const std::function<absl::Status(const std::string& folder)>& fill);
  // Stage unpacks `source` into a new staging volume, and calls `use` with that volume's name and
  // the unpacked folder. The staging volume is removed unless `use` succeeds.
  using UseStaged =
      std::function<absl::Status(const std::string& staging, const std::string& tree)>;
  absl::Status Stage(const std::string& volume, const ByteSource& source, UnpackRules rules,
                     const UseStaged& use);
  // Creates the volume from a staging volume. It is safe to repeat.
  absl::Status Adopt(docker::VolumeConfig config, const std::string& staging);
  // Inspects the volume, after moving in any content that is still in its staging volume.
  absl::StatusOr<docker::Engine::Volume> InspectCompleted(const std::string& volume)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::Status RemoveStaleStaging(const std::string& volume)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);
  absl::Status RemoveStaging(const std::string& staging)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(change_mutex_);

  // This machine's end of a move's copy, between two passes.
  struct Copy {
    int64_t lock_revision = 0;
    uint32_t passes = 0;
    std::shared_ptr<TreeSender> sender;
    std::shared_ptr<TreeReceiver> receiver;
    std::string staging;
  };
  // TakeCopy removes the task's copy from `copies_`, or begins one for a first pass. KeepCopy puts
  // it back after a pass that has succeeded.
  absl::StatusOr<Copy> TakeCopy(const v1::VolumeTask& task);
  void KeepCopy(const std::string& volume, Copy copy);
  // Frees the copies of the moves that have ended.
  void ForgetEndedCopies();
  // These perform the tasks of the same names.
  absl::Status SendChanges(const v1::VolumeTask& task, const ByteSink& sink,
                           const Cancellation& cancellation, v1::VolumeReport& report);
  absl::Status ApplyChanges(const v1::VolumeTask& task, const ByteSource& source,
                            const Cancellation& cancellation, v1::VolumeReport& report);
  absl::Status CheckUnchanged(const v1::VolumeTask& task);

  // Returns the lock revision of the move that holds the volume, or zero if no move does.
  int64_t HoldRevision(const std::string& volume) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Hold, Seal, Unseal, SetAside and Replace perform the tasks of the same names. Hold returns
  // whether the volume's replicas have stopped.
  absl::StatusOr<bool> Hold(const std::string& volume, int64_t lock_revision);
  absl::Status Seal(const v1::VolumeTask& task);
  absl::Status Unseal(const std::string& volume);
  absl::Status SetAside(const std::string& volume);
  absl::Status Replace(const v1::VolumeTask& task);

  docker::Engine& engine_;
  sqlite::Database& database_;
  const store::Mirror& mirror_;
  const Users users_;

  // This mutex is held while a volume is created, renamed or removed, but not while one is copied.
  absl::Mutex change_mutex_;
  // The staging volumes that are being written.
  std::set<std::string> filling_ ABSL_GUARDED_BY(change_mutex_);
  absl::Mutex mutex_;
  // The lock revision of the move that holds each volume.
  std::map<std::string, int64_t> holds_ ABSL_GUARDED_BY(mutex_);
  // The unfinished copies, by volume.
  std::map<std::string, Copy> copies_ ABSL_GUARDED_BY(mutex_);
  // A volume's name is locked while Ensure makes the volume, so that its seed is unpacked once.
  KeyedMutex creating_;
};

}  // namespace uc::volumes

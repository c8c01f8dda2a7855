#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/volumes/tree.h"
#include "machine/host/docker/engine.h"

namespace uc {
namespace v1 {
class Departure;
class VolumeReport;
class VolumeTask;
}  // namespace v1

// A move holds this lock of the store's, beside those of the projects.
inline constexpr char kMoveLock[] = ".move";

// The input and the output of a task that has them.
struct TaskStreams {
  ByteSource in;
  ByteSink out;
};

// Whether its data is a folder of the engine's own, which can be copied and renamed.
bool IsPlain(const Engine::Volume& volume);

// This machine's volumes. Thread-safe.
//
// No volume ever has half of its content. That is unpacked into a staging volume; only then is the
// real one made, with a label that names the other, and given the content by one rename. Whoever
// finds a volume whose staging volume is still there finishes that first.
class Depot {
 public:
  // The replicas that use volumes.
  struct Users {
    // Has those of a volume ask Available again. True if none of them runs, or is about to.
    std::function<bool(const std::string& volume)> stand_aside;
    std::function<bool(const std::string& container)> owns;
    // The containers by volume. The engine does not know of one that has only a part of a volume.
    std::function<std::multimap<std::string, std::string>()> list = [] {
      return std::multimap<std::string, std::string>();
    };
  };

  Depot(Engine& engine, Database& database, const Mirror& mirror, Users users)
      : engine_(engine), database_(database), mirror_(mirror), users_(std::move(users)) {}

  // Why no container may run on the volume now, or OK.
  absl::Status Available(const std::string& volume);

  // For a container that is to use it.
  absl::StatusOr<Engine::Volume> Find(const std::string& volume);
  // Makes it if it is missing, with the content of `seed` unless that is empty.
  absl::StatusOr<Engine::Volume> Ensure(const VolumeConfig& config, const std::string& seed);

  // See volume_task.proto.
  absl::StatusOr<v1::VolumeReport> Perform(const v1::VolumeTask& task, const TaskStreams& streams,
                                           const Cancellation& cancellation);

 private:
  absl::Status Dispatch(const v1::VolumeTask& task, const TaskStreams& streams,
                        const Cancellation& cancellation, v1::VolumeReport& report);
  absl::StatusOr<std::vector<Engine::Volume>> ListWithUsers();
  absl::Status RequireUnused(const std::string& volume);
  absl::Status List(v1::VolumeReport& report);
  absl::Status Remove(const std::string& volume);
  absl::StatusOr<std::string> FolderOf(const std::string& volume);
  absl::Status Import(const std::string& volume, const ByteSource& source);
  // Whether it exists. An error unless it could be filled.
  absl::StatusOr<bool> ExistsEmpty(const std::string& volume);

  // Unpacks into a new staging volume, and runs `use` with its name and the folder. Unless that
  // succeeds, the staging volume goes.
  using Use = std::function<absl::Status(const std::string& staging, const std::string& tree)>;
  absl::Status Stage(const std::string& volume, const ByteSource& source, UnpackRules rules,
                     const Use& use);
  absl::Status Adopt(VolumeConfig config, const std::string& staging);
  absl::StatusOr<Engine::Volume> Settled(const std::string& volume)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);
  absl::Status Sweep(const std::string& volume) ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);
  absl::Status Discard(const std::string& staging) ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);

  // The move that holds the volume, by its lock's revision; zero if none does.
  int64_t Holder(const std::string& volume) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<bool> Hold(const std::string& volume, int64_t lock_revision);
  absl::Status Seal(const v1::VolumeTask& task);
  absl::Status Unseal(const std::string& volume);
  absl::Status SetAside(const std::string& volume);

  Engine& engine_;
  Database& database_;
  const Mirror& mirror_;
  const Users users_;

  // Held while a volume is made, renamed or removed, but not while one is copied.
  absl::Mutex changing_;
  // The staging volumes that are being written.
  std::set<std::string> filling_ ABSL_GUARDED_BY(changing_);
  absl::Mutex mutex_;
  std::map<std::string, int64_t> holds_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

// Finds out which machine has which volume, and implements the commands that work on one volume.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/volumes/volume_manager.h"
#include "uc/v1/volume.pb.h"
#include "uc/v1/volume_task.pb.h"

namespace uc::storage {

// Has the VolumeManager of a machine, this one or another, perform a task. It must be thread-safe.
using VolumeTaskRunner = std::function<absl::StatusOr<v1::VolumeReport>(
    const std::string& machine_id, const v1::VolumeTask&, const volumes::TaskStreams&)>;

// Returns a name under which a volume's former data is kept. No spec uses such a name, and the
// planner does not take it for an older name of a volume.
std::string KeptName(const std::string& volume, const char* why);

v1::VolumeTask MakeTask(v1::VolumeTask::Kind kind, const std::string& volume);

// The volumes of one machine, as the machine reported them and as the store records them.
struct MachineVolumes {
  // Returns the volume from the machine's report, or null if the report lacks it.
  const docker::Engine::Volume* Find(const std::string& volume) const;
  // Returns whether the machine has the volume according to its report or, if it gave none,
  // according to the store.
  bool Has(const std::string& volume) const;
  // Returns the id of the machine to which an unfinished move is taking the volume, or an empty
  // string.
  std::string MoveTargetOf(const std::string& volume) const;

  std::string id;
  std::string name;
  // The reason why the machine gave no report. It is empty if the machine gave one.
  std::string absence;
  v1::VolumeReport report;
  // The volumes whose locations in the store name this machine.
  std::set<std::string> recorded_volumes;
  // The host paths that services have mounted on this machine, according to the store.
  std::set<std::string> recorded_paths;
};

// Works on the volumes of the whole cluster, by sending tasks to their machines. It keeps the
// volume locations in the store true as it does so. Thread-safe.
class Inventory {
 public:
  Inventory(const store::Mirror& mirror, VolumeTaskRunner run_task)
      : mirror_(mirror), run_task_(std::move(run_task)) {}

  // Returns the volumes of every machine, and of removed machines that still have locations in the
  // store. The list is sorted by machine name.
  std::vector<MachineVolumes> ListMachineVolumes() const;

  // Has the machine perform the task. An error names the machine.
  absl::StatusOr<v1::VolumeReport> Perform(const MachineVolumes& machine,
                                           const v1::VolumeTask& task,
                                           const volumes::TaskStreams& streams = {}) const;

  // Writes or deletes the store's record that the machine holds the volume. A move passes its
  // `locks`, and gets Aborted if it has lost one.
  absl::Status WriteLocation(const std::string& volume, const MachineVolumes& machine, bool holds,
                             const std::vector<store::Transaction::Guard>& locks = {}) const;

  // These functions implement the calls in volume.proto.
  absl::StatusOr<v1::VolumeInfo> Create(const v1::CreateVolumeRequest& request) const;
  absl::StatusOr<v1::FindVolumesResponse> Find(const v1::FindVolumesRequest& request) const;
  absl::StatusOr<v1::RemoveVolumeResponse> Remove(const v1::RemoveVolumeRequest& request) const;
  absl::Status Export(const v1::VolumeName& name, const volumes::ByteSink& sink) const;
  absl::StatusOr<v1::VolumeInfo> Import(const v1::VolumeName& name,
                                        const volumes::ByteSource& source) const;

 private:
  absl::StatusOr<v1::RemoveVolumeResponse> ForgetPath(const v1::VolumeName& name) const;

  // Returns the machine that `name` refers to. With `may_make`, the machine need not have the
  // volume.
  absl::StatusOr<MachineVolumes> Locate(const v1::VolumeName& name, bool may_make) const;

  const store::Mirror& mirror_;
  const VolumeTaskRunner run_task_;
};

// Returns the entry of the machine with this name or id.
absl::StatusOr<const MachineVolumes*> FindMachineVolumes(
    const std::vector<MachineVolumes>& machines, const std::string& machine);

}  // namespace uc::storage

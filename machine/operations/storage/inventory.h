// Which machine has which volume, and the commands that work on one of them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/volumes/depot.h"
#include "uc/v1/volume.pb.h"
#include "uc/v1/volume_task.pb.h"

namespace uc {

// Has the Depot of a machine, this one or another, perform a task. Thread-safe.
using Depots = std::function<absl::StatusOr<v1::VolumeReport>(
    const std::string& machine_id, const v1::VolumeTask&, const TaskStreams&)>;

v1::VolumeTask MakeTask(v1::VolumeTask::Kind kind, const std::string& volume);

// What one machine has.
struct Stock {
  // Null if it has none.
  const Engine::Volume* Find(const std::string& volume) const;
  // By its own word; or else, if it gave none, by the store's.
  bool Has(const std::string& volume) const;

  std::string id;
  std::string name;
  // Why it gave no report.
  std::string absence;
  v1::VolumeReport report;
  // The volumes of its holdings in the store.
  std::set<std::string> holdings;
  // The host paths that the store knows services to have mounted there.
  std::set<std::string> paths;
};

// Keeps the store's holdings true as it works. Thread-safe.
class Inventory {
 public:
  Inventory(const Mirror& mirror, Depots depots) : mirror_(mirror), depots_(std::move(depots)) {}

  // Of every machine, and of removed ones that have holdings, by name.
  std::vector<Stock> TakeStock() const;

  // The error names the machine.
  absl::StatusOr<v1::VolumeReport> Perform(const Stock& machine, const v1::VolumeTask& task,
                                           const TaskStreams& streams = {}) const;

  // Writes that the machine holds the volume, or that it does not.
  absl::Status NoteHolding(const std::string& volume, const Stock& machine, bool holds,
                           const std::vector<Transaction::Guard>& locks = {}) const;

  // As the calls in volume.proto.
  absl::StatusOr<v1::VolumeInfo> Create(const v1::CreateVolumeRequest& request) const;
  absl::StatusOr<v1::FindVolumesResponse> Find(const v1::FindVolumesRequest& request) const;
  absl::StatusOr<v1::RemoveVolumeResponse> Remove(const v1::RemoveVolumeRequest& request) const;
  absl::Status Export(const v1::VolumeName& name, const ByteSink& sink) const;
  absl::StatusOr<v1::VolumeInfo> Import(const v1::VolumeName& name, const ByteSource& source) const;

 private:
  absl::StatusOr<v1::RemoveVolumeResponse> ForgetPath(const v1::VolumeName& name) const;

  // The machine that is meant. With `may_make`, it need not have the volume.
  absl::StatusOr<Stock> Locate(const v1::VolumeName& name, bool may_make) const;

  const Mirror& mirror_;
  const Depots depots_;
};

// By name or id.
absl::StatusOr<const Stock*> FindStock(const std::vector<Stock>& stocks,
                                       const std::string& machine);

}  // namespace uc

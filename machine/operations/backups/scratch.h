#pragma once

#include <map>
#include <memory>
#include <string>

#include "machine/containers/replicas/one_off.h"
#include "machine/operations/backups/backup_host.h"

namespace uc::backups {

// One snapshot, restored into scratch volumes, and a container of its service on them that has no
// network. Destroying it removes both. Not thread-safe.
class Scratch {
 public:
  // Only one Scratch for each purpose may exist on a machine, because it removes what the one
  // before has left. The arguments must outlive the object.
  Scratch(const Host& host, const Restic& restic, const v1::Snapshot& snapshot, const char* purpose,
          const Cancellation& cancellation);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Restores a snapshot of files.
  absl::Status FetchFiles();

  // Starts a container of the spec that is kept under `revision`, with `image`, and waits until it
  // is healthy.
  absl::Status Start(uint64_t revision, const std::string& image);
  // These two need the container. LoadDump gives a dump to `command`.
  absl::Status LoadDump(const v1::Arguments& command);
  absl::Status Check(const v1::Arguments& command);
  absl::Status Stop();

  // Returns the scratch volumes that have data, by the snapshot's volumes that they stand for.
  absl::StatusOr<std::map<std::string, std::string>> FilledVolumes() const;
  // Leaves the scratch volumes to the caller.
  void Release() { released_ = true; }

 private:
  absl::Status AwaitHealthy();
  absl::StatusOr<std::string> CreateVolume(const std::string& volume);
  void RemoveVolumes(const std::string& prefix) const;

  const Host& host_;
  const Restic& restic_;
  const v1::Snapshot& snapshot_;
  const std::string prefix_;
  const Cancellation& cancellation_;
  std::unique_ptr<replicas::OneOff> container_;
  bool has_health_check_ = false;
  bool released_ = false;
};

}  // namespace uc::backups

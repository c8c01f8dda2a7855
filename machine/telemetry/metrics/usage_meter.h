#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/docker/engine.h"

namespace uc::metrics {

// Reads the kernel's counters of CPU and memory for the machine and its containers, with either
// version of cgroups. Asking the engine for its statistics would take a second. The meter does
// nothing between calls, and the engine must outlive it. Thread-safe.
class UsageMeter {
 public:
  struct RunningReplica {
    std::string name;
    std::string project;
    std::string service;
    std::string container_id;
  };

  // `root` is the folder that contains proc/ and sys/.
  explicit UsageMeter(docker::Engine& engine, std::string root = "")
      : engine_(engine), root_(std::move(root)) {}

  // Reads all the counters once. A replica that cannot be measured is left out of the response.
  absl::StatusOr<v1::MeasureUsageResponse> Measure(const std::vector<RunningReplica>& replicas);

 private:
  // A container's cgroup folders. With cgroups v2, which is `unified`, both are the same.
  struct Cgroup {
    std::string cpu;
    std::string memory;
    bool unified = false;
  };

  // Finds the container's cgroup. NotFound if the container does not run.
  absl::StatusOr<Cgroup> FindCgroup(const RunningReplica& replica) const;
  static absl::Status Read(const Cgroup& cgroup, v1::MeasureUsageResponse::Entry& entry);

  docker::Engine& engine_;
  const std::string root_;
  absl::Mutex mutex_;
  // The cgroups that the last call found, by container id.
  std::map<std::string, Cgroup> cgroups_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::metrics

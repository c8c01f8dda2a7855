#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/docker/engine.h"

namespace uc {

// Reads the kernel's counters of CPU and memory, for the machine and its containers, with either
// version of cgroups. The engine's own statistics would take a second. It does nothing between
// calls. Thread-safe.
class UsageMeter {
 public:
  // A replica that runs.
  struct Subject {
    std::string name;
    std::string project;
    std::string service;
    std::string container_id;
  };

  // `root` is where proc/ and sys/ are.
  explicit UsageMeter(Engine& engine, std::string root = "")
      : engine_(engine), root_(std::move(root)) {}

  absl::StatusOr<v1::MeasureUsageResponse> Measure(const std::vector<Subject>& subjects);

 private:
  // A container's folders. With version 2 they are the same.
  struct Cgroup {
    std::string cpu;
    std::string memory;
    bool unified = false;
  };

  // NotFound if the container does not run.
  absl::StatusOr<Cgroup> Locate(const Subject& subject) const;
  static absl::Status Read(const Cgroup& cgroup, v1::MeasureUsageResponse::Entry& entry);

  Engine& engine_;
  const std::string root_;
  absl::Mutex mutex_;
  // By container id: those of the last call.
  std::map<std::string, Cgroup> cgroups_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/peer.pb.h"

namespace uc {

// The highest fence that this machine has seen for each project, kept on disk. Thread-safe.
class Fences {
 public:
  explicit Fences(Database& database) : database_(database) {}

  // Aborted if a later leader of the project's rollouts has been here.
  absl::Status Pass(const std::string& project, const v1::Fence& fence);

 private:
  Database& database_;
  absl::Mutex mutex_;
};

}  // namespace uc

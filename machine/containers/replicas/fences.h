#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "machine/host/sqlite/database.h"
#include "uc/v1/peer.pb.h"

namespace uc::replicas {

// Keeps, on disk, the highest fence that this machine has seen for each project. The machine uses
// it to refuse the commands of a rollout leader that has been replaced. Thread-safe.
class Fences {
 public:
  explicit Fences(sqlite::Database& database) : database_(database) {}

  // Returns Aborted if this machine has seen a higher fence for the project. Otherwise it saves
  // `fence` as the highest.
  absl::Status CheckAndAdvance(const std::string& project, const v1::Fence& fence);

 private:
  sqlite::Database& database_;
  absl::Mutex mutex_;
};

}  // namespace uc::replicas

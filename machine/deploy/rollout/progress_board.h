#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "uc/v1/plan.pb.h"

namespace uc::rollout {

// The progress that this daemon's leaders have not written to the store yet, for the clients that
// follow their rollouts through this daemon. Rollouts are named by their ids. Thread-safe.
class ProgressBoard {
 public:
  using Entries = std::vector<v1::StepProgress>;

  void Post(const std::string& id, Entries entries) {
    const absl::MutexLock lock(&mutex_);
    entries_[id] = std::move(entries);
  }

  void Remove(const std::string& id) {
    const absl::MutexLock lock(&mutex_);
    entries_.erase(id);
  }

  // Returns nothing if this daemon does not lead the rollout.
  std::optional<Entries> Read(const std::string& id) const {
    const absl::MutexLock lock(&mutex_);
    const auto found = entries_.find(id);
    return found == entries_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  mutable absl::Mutex mutex_;
  std::map<std::string, Entries> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::rollout

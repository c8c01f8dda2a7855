#include "machine/containers/replicas/fences.h"

#include <utility>

namespace uc::replicas {

absl::Status Fences::CheckAndAdvance(const std::string& project, const v1::Fence& fence) {
  const auto rank = [](const v1::Fence& one) {
    return std::pair(one.epoch(), one.lock_revision());
  };
  const std::string key = "fences/" + project;
  const absl::MutexLock lock(&mutex_);
  UC_ASSIGN_OR_RETURN(const auto highest, database_.Load<v1::Fence>(key));
  if (!highest || rank(fence) > rank(*highest)) return database_.Save(key, fence);
  if (rank(fence) == rank(*highest)) return absl::OkStatus();
  return absl::AbortedError("another machine has taken over this project's rollout");
}

}  // namespace uc::replicas

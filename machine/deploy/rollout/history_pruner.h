#pragma once

#include "absl/status/status.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// Drops the revisions that no project is to keep any more, while the store is nearly full.
// Otherwise that waits for each project's next rollout, which a full store might refuse and a
// removed project never has.
class HistoryPruner {
 public:
  explicit HistoryPruner(Mirror& mirror);

 private:
  absl::Status Prune() const;

  Mirror& mirror_;
  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc

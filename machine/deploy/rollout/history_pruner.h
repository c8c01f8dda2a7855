#pragma once

#include "absl/status/status.h"
#include "base/threads.h"
#include "machine/cluster/store/mirror.h"

namespace uc::rollout {

// While the store is nearly full, deletes the revisions that projects are no longer to keep.
// Normally a project's next rollout does that, but a full store might refuse that rollout, and a
// removed project never has one. The pruner works on its own thread, and the mirror must outlive
// it.
class HistoryPruner {
 public:
  explicit HistoryPruner(store::Mirror& mirror);

 private:
  absl::Status Prune() const;

  store::Mirror& mirror_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::rollout

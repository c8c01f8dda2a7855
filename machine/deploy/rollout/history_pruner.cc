#include "machine/deploy/rollout/history_pruner.h"

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "machine/cluster/store/capacity.h"
#include "machine/cluster/store/damage.h"
#include "machine/deploy/rollout/journal.h"

namespace uc::rollout {
namespace {

std::vector<store::Transaction> PlanPruning(const store::ClusterView& view) {
  if (!view.connected || !store::IsNearlyFull(view)) return {};
  std::vector<store::Transaction> prunings;
  // Every project that has ever stored a spec has a journal version.
  for (const auto& [project, row] : view.journal_versions.rows) {
    if (view.OpenRollout(project) != nullptr || view.locks.rows.contains(project) ||
        !store::CheckProjectReadable(view, project).ok()) {
      continue;
    }
    store::Transaction& pruning = prunings.emplace_back(PruneHistory(view, project));
    // The holder of the lock may be about to use a file that no spec refers to now.
    pruning.guards.push_back(
        {store::keys::kLocks + project, store::Transaction::Guard::kCreatedAt, 0});
  }
  return prunings;
}

}  // namespace

HistoryPruner::HistoryPruner(store::Mirror& mirror)
    : mirror_(mirror),
      worker_(RetryOnFailure("dropping old revisions",
                             [this](const Cancellation&) { return Prune(); })),
      subscription_(mirror, {store::keys::kSettings, store::keys::kLocks},
                    [this] { worker_.Wake(); }) {}

absl::Status HistoryPruner::Prune() const {
  for (store::Transaction& pruning : mirror_.Read(PlanPruning)) {
    // If a rollout has begun meanwhile, the release of its lock triggers another pass.
    const absl::Status status =
        store::CommitInBatches(mirror_.store(), std::move(pruning)).status();
    if (!absl::IsAborted(status)) UC_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace uc::rollout

#include "machine/deploy/rollout/history_pruner.h"

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "machine/cluster/store/capacity.h"
#include "machine/cluster/store/damage.h"
#include "machine/deploy/rollout/journal.h"

namespace uc {
namespace {

std::vector<Transaction> PlanPruning(const ClusterView& view) {
  if (!view.connected || !IsNearlyFull(view)) return {};
  std::vector<Transaction> prunings;
  // Every project that has ever stored a spec has a journal version.
  for (const auto& [project, row] : view.journal_versions.rows) {
    if (view.OpenRollout(project) != nullptr || view.locks.rows.contains(project) ||
        !CheckProjectReadable(view, project).ok()) {
      continue;
    }
    Transaction& pruning = prunings.emplace_back(PruneHistory(view, project));
    // The holder of the lock may be about to use a file that no spec refers to now.
    pruning.guards.push_back({keys::kLocks + project, Transaction::Guard::kCreatedAt, 0});
  }
  return prunings;
}

}  // namespace

HistoryPruner::HistoryPruner(Mirror& mirror)
    : mirror_(mirror),
      worker_(RetryOnFailure("dropping old revisions",
                             [this](const Cancellation&) { return Prune(); })),
      subscription_(mirror, {keys::kSettings, keys::kLocks}, [this] { worker_.Wake(); }) {}

absl::Status HistoryPruner::Prune() const {
  for (Transaction& pruning : mirror_.Read(PlanPruning)) {
    // If a rollout has begun meanwhile, the release of its lock triggers another pass.
    const absl::Status status = CommitInBatches(mirror_.store(), std::move(pruning));
    if (!absl::IsAborted(status)) UC_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace uc

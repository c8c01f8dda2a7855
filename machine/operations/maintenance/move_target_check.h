// Checks, before a volume move stops anything, that the volumes' services could start on the target
// machine.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/plan.pb.h"

namespace uc::maintenance {

// A volume move that has not begun yet.
struct PendingMove {
  std::string source_id;
  std::string target_id;
  std::vector<std::string> volumes;
  // The services that use the volumes, by project.
  std::map<std::string, std::set<std::string>> services;
  // The store revision at which the move took each project's lock. A dry run has no locks.
  std::map<std::string, int64_t> locks;
};

// Makes each project's plan as it will be made once the volumes have moved. `snapshots` has an
// entry for each project. A service's own machines and constraints are not held against the target,
// because a move is how a change to them is prepared, and the move warns of them.
absl::StatusOr<std::vector<v1::Plan>> PlanAfterMove(
    store::ClusterView view, std::map<std::string, rollout::ClusterSnapshot> snapshots,
    const PendingMove& pending_move);

// Makes the plans with PlanAfterMove, and asks the target about the services' host ports and paths.
// Unless the move is a dry run, it then has the target fetch the services' images.
absl::Status CheckMoveTarget(const store::Mirror& mirror, peers::Peers& peers,
                             const PendingMove& pending_move, const Cancellation& cancellation);

}  // namespace uc::maintenance

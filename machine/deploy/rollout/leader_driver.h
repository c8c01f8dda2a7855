// Runs a Leader against the real store, machines and clock.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/cancellation.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "machine/deploy/rollout/progress_board.h"

namespace uc::rollout {

// Leads the project's open rollout from the state of its journal, and blocks until the rollout has
// finished. `lock` is the guard of the project's lock. Aborted means that the lock was lost, and
// that another machine continues the rollout.
absl::Status LeadRollout(const std::string& project, const store::Transaction::Guard& lock,
                         store::Mirror& mirror, peers::Peers& peers, ProgressBoard& board,
                         const Cancellation& stopping);

}  // namespace uc::rollout

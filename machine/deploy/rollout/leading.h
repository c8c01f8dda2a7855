#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/cancellation.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// Leads the project's open rollout from wherever its journal stands, on this thread, until it has
// finished. `lock` is the guard of the project's lock; Aborted means that it was lost, and another
// machine goes on.
absl::Status LeadRollout(const std::string& project, const Transaction::Guard& lock, Mirror& mirror,
                         Peers& peers, const Cancellation& stopping);

}  // namespace uc

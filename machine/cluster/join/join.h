// `ucd join`: what the client does for `uc machine add`, done by the new machine itself.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/join/join_flags.h"

namespace uc {

// Starts the daemon as a service unless one runs, and has it join. Returns a line for the user.
// Each delay is logged. After a failure the cluster is as it was, unless the error says otherwise.
absl::StatusOr<std::string> JoinByToken(JoinFlags flags);

}  // namespace uc

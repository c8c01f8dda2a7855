// The command `ucd join`, with which a new machine does for itself what `uc machine add` does from
// a client.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/cluster/join/join_flags.h"

namespace uc::join {

// Starts the daemon as a service unless one is running, and makes it join the cluster. Returns a
// line for the user, and logs each retry. After a failure the cluster is unchanged, unless the
// error says otherwise.
absl::StatusOr<std::string> JoinByToken(JoinFlags flags);

}  // namespace uc::join

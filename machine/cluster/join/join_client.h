// The client side of the join port, which a joining machine runs.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/join/tokens.h"

namespace uc::join {

// Sends `call` with the token to each of the token's addresses in order, until a machine of the
// token's cluster accepts or refuses it. That address is then moved to the front of the token. If
// no machine decides, the error is
// - PermissionDenied if a server with another CA answered, and no machine of the cluster did;
// - NotFound if every address is reachable but has the port closed;
// - Unavailable otherwise.
absl::StatusOr<v1::JoinTicket> CallJoinServer(JoinToken& token, v1::JoinCall call);

}  // namespace uc::join

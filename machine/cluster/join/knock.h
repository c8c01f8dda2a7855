// A newcomer's end of the join port.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/join/tokens.h"

namespace uc {

// Makes the call, with the token, at each of the token's addresses in turn, until a machine of its
// cluster decides. That address then comes first. If none decides, the error is
// - PermissionDenied if something with another CA answered, and no machine of the cluster did;
// - NotFound if every address is there, and has the port closed;
// - else Unavailable.
absl::StatusOr<v1::JoinTicket> Knock(JoinToken& token, v1::JoinCall call);

}  // namespace uc

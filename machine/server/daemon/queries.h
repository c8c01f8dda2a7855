// This machine's handler for the queries of query.proto.
#pragma once

#include "absl/status/statusor.h"
#include "machine/server/daemon/member.h"

namespace uc::daemon {

// Returns the response to a query about this machine.
absl::StatusOr<v1::Answer> HandleQuery(Member& member, const v1::Query& query);

}  // namespace uc::daemon

#pragma once

#include "absl/status/statusor.h"
#include "machine/server/daemon/member.h"

namespace uc {

// Does this machine's part in a step of a rollout, unless a later leader has taken over.
absl::StatusOr<v1::OrderResult> ObeyOrder(Member& member, const v1::Order& order);

}  // namespace uc

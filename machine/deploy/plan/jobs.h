#pragma once

#include <string>

#include "absl/status/status.h"
#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/fleet.h"

namespace uc {

// Gives the service its job or hook. One that the rollout has begun is asked after, not run again.
absl::Status PlaceJob(ServiceMoves& service, const std::string& reason, Fleet& fleet);

}  // namespace uc

// Chooses the machine for a service's job or hook.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/fleet.h"

namespace uc {

// Sets `service.job`, unless a hook has no available replica to run beside. If an earlier stage of
// the rollout has begun the job, the plan asks for the result of that run instead of running it
// again.
absl::Status PlaceJob(ServiceMoves& service, const std::string& reason, Fleet& fleet);

}  // namespace uc

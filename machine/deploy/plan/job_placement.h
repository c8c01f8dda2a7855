// Chooses the machine for a service's job or hook.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/scheduler.h"

namespace uc::plan {

// Finds the job or hook that this rollout has already begun, and takes it out of the service's
// removals. Fails if its machine is unavailable.
absl::StatusOr<std::optional<ReplicaOp>> TakeBegunJob(ServicePlan& service, uint32_t pre_start_step,
                                                      const DesiredState& desired);

// Sets `service.job`, unless a hook has no available replica to run beside. If an earlier stage of
// the rollout has begun the job, the plan asks for the result of that run instead of running it
// again.
absl::Status PlaceJob(ServicePlan& service, const std::string& reason, Scheduler& scheduler);

// Returns whether the service is a job that others may have to follow, so that it cannot be placed
// last.
bool IsJoinedJob(const DesiredService& service, const Scheduler& scheduler);

}  // namespace uc::plan

// Says which services will not find each other on their machine, as they would under Compose.
#pragma once

#include <vector>

#include "machine/deploy/plan/desired_state.h"
#include "machine/deploy/plan/scheduler.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// Adds a notice for each host tie of a changed service that the plan does not keep, and for each
// container that a tool with Docker's socket will not find by its name or labels. All services must
// have been placed. What has been so before is a note, and what is new is a warning.
void AddHostNotices(const std::vector<ServicePlan>& changed, const Scheduler& scheduler,
                    v1::Plan& plan);

}  // namespace uc::plan

#pragma once

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// Returns the steps that take `observed` to `deployment`, each with the reason for it. No steps
// means nothing to do. `deployment` must be resolved. The hash is left for the caller.
//
// FailedPrecondition names a replica that fits on no machine, and why not; AlreadyExists, a name or
// port and who holds it; NotFound, a service or machine that there is none of.
absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment, const ClusterState& observed);

}  // namespace uc

// The planner's entry point. The planner is a pure function from a deployment and the observed
// state of the cluster to a graph of steps. It works in five phases:
//
// 1. Check that the deployment may go ahead (claims.h, data_safety.h).
// 2. Turn the deployment into a DesiredState (desired_state.h).
// 3. Decide for each service which replicas stay, go or are added, and on which machines
//    (service_placer.h, which uses replacement_reasons.h, placement.h and scheduler.h).
// 4. Order those operations as a graph of steps (step_graph.h, service_order.h).
// 5. Add the warnings that the user sees before confirming (explain/notices.h).
//
// later_stages.h and relocation.h reuse phases 3 and 4 for undos, resumptions and relocations.
#pragma once

#include "absl/status/statusor.h"
#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// Returns the steps that take `observed` to `deployment`, each with the reason for it. A plan with
// no steps means that there is nothing to do. `deployment` must be resolved. The caller fills in
// the plan's hash.
//
// FailedPrecondition names a replica that fits on no machine, and says why. AlreadyExists names a
// service name or a port that is taken, and its holder. NotFound names an unknown service or
// machine.
absl::StatusOr<v1::Plan> MakePlan(const v1::Deployment& deployment, const ClusterState& observed);

// Reveals in the plan of `deployment` the commands, snippets and variables that are no secrets.
void ShowValues(const v1::Deployment& deployment, const ClusterState& observed, v1::Plan& plan);

}  // namespace uc::plan

// Keeps a deployment from changing an owner without the services that have joined it.
#pragma once

#include "absl/status/status.h"
#include "machine/deploy/plan/ties.h"

namespace uc::plan {

// Adds the committed joiners of the deployment's services, which get new containers if their owners
// do. It also puts each service that shares a network on the networks of the owner.
void AddJoiners(const SpecMap& committed, v1::Deployment& deployment);

// Returns the relocation with all the replicas that are joined to those that it lists.
v1::Deployment WithJoinedReplicas(v1::Deployment relocation, const ClusterState& observed);

// Refuses a join whose owner the project would lack, or whose owner does not keep running.
absl::Status CheckOwners(const DesiredState& desired, const SpecMap& specs);

}  // namespace uc::plan

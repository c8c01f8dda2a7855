// Deploys the changes that the daemon makes by itself, with no user to confirm the plan.
#pragma once

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/deployer.h"

namespace uc::rollout {

// Rolls out whatever plan the deployment has once the project is free, and blocks until the rollout
// ends. Returns OK if the rollout commits or there is nothing to do. Unknown describes any other
// ending.
absl::Status DeployUnattended(Deployer& deployer, const v1::Deployment& deployment,
                              const Listener& listener);

}  // namespace uc::rollout

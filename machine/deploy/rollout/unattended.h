#pragma once

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/deployer.h"

namespace uc {

// Rolls out whatever plan the deployment has when its turn comes, for a change that the daemon
// makes itself. OK if the rollout commits or there is nothing to do; Unknown says how else it
// ended.
absl::Status DeployUnattended(Deployer& deployer, const v1::Deployment& deployment,
                              const Listener& listener);

}  // namespace uc

// Shows in a plan what the local edits will change in the project's volumes.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"

namespace uc::rollout {

// Asks the machines on which `plan` starts containers what the edits would change, and adds their
// responses to the plan's notices. FailedPrecondition names the files that have changed both
// locally and in the container, unless the deployment says which side wins.
absl::Status PreviewLocalEdits(const store::Mirror& mirror, peers::Peers& peers,
                               const v1::Deployment& deployment, v1::Plan& plan);

}  // namespace uc::rollout

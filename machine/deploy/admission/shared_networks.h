// Warns when a deployment cuts a project off from other projects.
#pragma once

#include "machine/cluster/store/view.h"
#include "uc/v1/plan.pb.h"

namespace uc::admission {

// Adds a warning to the plan if the deployment leaves the last network that the project shares with
// another project. Calls between the two projects then fail after the commit.
void AddLostNetworkNotice(const store::ClusterView& view, const v1::Deployment& deployment,
                          v1::Plan& plan);

}  // namespace uc::admission

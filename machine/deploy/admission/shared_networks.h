#pragma once

#include "machine/cluster/store/view.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// Adds a warning to the plan if the deployment ends the project's last shared network with another
// project, for calls between the two then fail after the commit.
void NoteProjectsParted(const ClusterView& view, const v1::Deployment& deployment, v1::Plan& plan);

}  // namespace uc

// Chooses numbers for the published ports that ask for any free port in a range.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"
#include "machine/deploy/plan/cluster_state.h"

namespace uc::admission {

bool AnyAwaitsFreePort(const v1::Deployment& deployment);

// Gives a number to each of the deployment's ports that awaits a free one. A port keeps the number
// from the project's latest revision that had the port, unless something else holds that number by
// now. The same view, claims and deployment always give the same numbers.
absl::Status AssignFreePorts(const store::ClusterView& view, const std::vector<plan::Claim>& claims,
                             v1::Deployment& deployment);

}  // namespace uc::admission

// The notices about what a change makes public, and about the reloads of the ingress that it
// causes.
#pragma once

#include <string>
#include <vector>

#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc::plan {

// Returns notices that name each port and hostname that the service `name` newly makes public, and
// each reload of the ingress. `spec` is null if the service is removed.
std::vector<v1::Notice> ExposureNotices(const v1::ServiceSpec* spec, const std::string& name,
                                        const ClusterState& observed);

}  // namespace uc::plan

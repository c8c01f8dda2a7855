// What a change opens to the world, and what it costs the ingress.
#pragma once

#include <string>
#include <vector>

#include "machine/deploy/plan/cluster_state.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// Names each port and hostname that the service `name` newly makes public, and each reload of the
// ingress. `spec` is null if the service is removed.
std::vector<v1::Notice> ExposureNotices(const v1::ServiceSpec* spec, const std::string& name,
                                        const ClusterState& observed);

}  // namespace uc

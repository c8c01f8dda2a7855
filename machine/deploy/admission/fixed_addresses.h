// Refuses an `ipv4_address` that could not lead to its service.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/spec.pb.h"

namespace uc::admission {

// Checks that each fixed address of the deployment lies outside the cluster's network, and that no
// other service has it, either in the project or on the same network.
absl::Status CheckFixedAddresses(const store::ClusterView& view, const v1::Deployment& deployment);

}  // namespace uc::admission

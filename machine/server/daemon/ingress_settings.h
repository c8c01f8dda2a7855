// Checks and stores the settings of the cluster's ingress.
#pragma once

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/ingress.pb.h"

namespace uc::daemon {

// Implements the call of the same name in ingress.proto. The caller should have synced the mirror.
absl::StatusOr<v1::ConfigureIngressResponse> ConfigureIngress(
    const store::Mirror& mirror, peers::Peers& peers, const v1::ConfigureIngressRequest& request,
    const Cancellation& cancellation);

}  // namespace uc::daemon

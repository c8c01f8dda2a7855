#pragma once

#include "absl/status/statusor.h"
#include "base/cancellation.h"
#include "machine/cluster/peers/peers.h"
#include "machine/cluster/store/mirror.h"
#include "uc/v1/ingress.pb.h"

namespace uc {

// As in ingress.proto. The mirror should be in sync.
absl::StatusOr<v1::ConfigureIngressResponse> ConfigureIngress(
    const Mirror& mirror, Peers& peers, const v1::ConfigureIngressRequest& request,
    const Cancellation& cancellation);

}  // namespace uc

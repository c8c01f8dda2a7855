#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/ingress.pb.h"

namespace uc {

// Notes in the response where Caddy is to start and to stop. Unless it is a dry run, adds the
// writes at which those machines do so; the transaction must be guarded as an admission is.
absl::Status ChooseIngressMachines(const ClusterView& view, const Codec& codec,
                                   const v1::ConfigureIngressRequest& request,
                                   v1::ConfigureIngressResponse& response,
                                   Transaction& transaction);

}  // namespace uc

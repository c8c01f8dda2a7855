// Changes which machines run the ingress.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/ingress.pb.h"

namespace uc::daemon {

// Lists in the response the machines where the ingress is to start and to stop. Unless the request
// is a dry run, it also adds the writes that make those machines do so. The transaction must be
// guarded in the same way as a rollout's admission.
absl::Status ChooseIngressMachines(const store::ClusterView& view, const store::Codec& codec,
                                   const v1::ConfigureIngressRequest& request,
                                   v1::ConfigureIngressResponse& response,
                                   store::Transaction& transaction);

}  // namespace uc::daemon

// Checks the short names that projects find each other by on shared networks. A name that several
// other projects have there resolves to none of them.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/plan.pb.h"

namespace uc::admission {

// Refuses a deployment that would make a name ambiguous for a service whose settings show that it
// calls that name. If no setting shows it, the plan gets a warning. So it does for a name that a
// changed service calls, and that is ambiguous or, in `external_links`, unknown.
absl::Status CheckSharedNames(const store::ClusterView& view, const v1::Deployment& deployment,
                              v1::Plan& plan);

}  // namespace uc::admission

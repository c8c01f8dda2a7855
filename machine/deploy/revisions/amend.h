// Patches and reversions: changes that start from the specs that the cluster keeps.
#pragma once

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc {

// Adds to `services` and `remove` what the deployment's patches or its reversion come to, and fills
// in the revision that a reversion means. A service that would stay the same is left out. The specs
// keep their values of secrets, but for those that a patch sets. FailedPrecondition if a service
// has changed since the base revision.
absl::StatusOr<v1::Deployment> WithAmendments(const ClusterView& view, v1::Deployment deployment);

// Brings `amended` up to date in the state that the plan of such a deployment, or any other, makes.
void MarkAmended(const v1::Deployment& deployment, const v1::Plan& plan, v1::ProjectRecord& target);

}  // namespace uc

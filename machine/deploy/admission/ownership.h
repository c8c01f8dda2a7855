// Keeps a deployment from taking over what belongs to another project, or to another folder.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"

namespace uc {

// FailedPrecondition if the project has only its folder's name, and a project of that name has been
// deployed from unrelated folders alone, and still has services or data.
absl::Status CheckCheckout(const ClusterView& view, const v1::Deployment& deployment);

// Adds the ids of the deployment's checkout to those that the project remembers.
void RememberCheckout(const v1::Deployment& deployment, v1::ProjectRecord& project);

// FailedPrecondition if a service would begin to mount another project's data unasked. A volume
// belongs to the project that made it. An external volume and a host path are open to all, but for
// a second copy of the same files, such as staging beside production.
absl::Status CheckDataOwners(const ClusterView& view, const v1::Deployment& deployment);

}  // namespace uc

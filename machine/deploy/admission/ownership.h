// Keeps a deployment from taking over what belongs to another project, or to another folder.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"

namespace uc::admission {

// Refuses a deployment that shares a project's name only by accident. It returns FailedPrecondition
// if the name comes from the folder, the existing project was only ever deployed from unrelated
// folders, and that project still has services or data.
absl::Status CheckCheckout(const store::ClusterView& view, const v1::Deployment& deployment);

// Adds the ids of the deployment's checkout to those that the project remembers.
void RememberCheckout(const v1::Deployment& deployment, v1::ProjectRecord& project);

// Returns FailedPrecondition if a service would begin to mount another project's data without the
// user asking for that. A volume belongs to the project that created it. An external volume or a
// host path is open to all projects, except to a second copy of the same files, such as staging
// beside production.
absl::Status CheckDataOwners(const store::ClusterView& view, const v1::Deployment& deployment);

}  // namespace uc::admission

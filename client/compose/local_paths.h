// Mounts of paths on the user's own computer, which the machines do not have.
#pragma once

#include "client/compose/draft.h"

namespace uc::compose {

// Makes `mount` the path's files if no service writes there, and else a volume that they seed.
void MountLocalPath(const Field& item, const Node& path, ServiceDraft& service, v1::Mount& mount);

// Leaves out the largest seeds until the deployment is within its limit, if that is enough.
void FitSeeds(v1::Deployment& deployment);

}  // namespace uc::compose

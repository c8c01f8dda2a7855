// Makes one tree of a project's local paths, out of the volumes that the cluster has for them.
#pragma once

#include "machine/cluster/store/view.h"

namespace uc {

// Fills in the daemon's part of each mount's `local`. A path lives in the nearest volume that
// exists for it or a parent, so that data stays where it is whatever is mounted later; with none,
// in the volume of the outermost path that is deployed. A folder that has another path's volume
// inside gets a nested mount of that.
void ResolveLocalPaths(const ClusterView& view, v1::Deployment& deployment);

}  // namespace uc

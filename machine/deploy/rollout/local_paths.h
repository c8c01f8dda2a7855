// Maps a project's local paths, such as ./data, onto the cluster's volumes, so that nested paths
// show the same tree as on the user's computer.
#pragma once

#include "machine/cluster/store/view.h"

namespace uc::rollout {

// Fills in the daemon's part of each mount's `local`. A path lives in the nearest existing volume
// of the path itself or of a parent, so that data stays where it is whatever is mounted later. If
// no such volume exists, the path lives in the volume of the outermost deployed path. A folder that
// contains another path with its own volume gets a nested mount of that volume.
void ResolveLocalPaths(const store::ClusterView& view, v1::Deployment& deployment);

}  // namespace uc::rollout

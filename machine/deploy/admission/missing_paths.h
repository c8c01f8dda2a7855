// Keeps a checkout that lacks a mounted path from emptying that path in a service.
#pragma once

#include "absl/status/status.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/spec.pb.h"

namespace uc::admission {

// Refuses the deployment if one of its `missing_paths` has files in the committed spec of a service
// that it changes. That happens when Git ignores the path, and the checkout is another one.
absl::Status CheckMissingPaths(const store::ClusterView& view, const v1::Deployment& deployment);

}  // namespace uc::admission

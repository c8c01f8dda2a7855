#pragma once

#include <string>

#include "machine/cluster/store/view.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc {

// Those of `found` that the project has made or uses, each with why it is not the project's to
// delete, if it is not.
absl::StatusOr<v1::ProjectVolumes> ListProjectVolumes(const ClusterView& view,
                                                      const v1::FindVolumesResponse& found,
                                                      const std::string& project);

}  // namespace uc

// Works out which volumes belong to a project, and which of them may be deleted with it.
#pragma once

#include <string>

#include "machine/cluster/store/view.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::lifecycle {

// Returns the volumes in `found` that the project has created or uses. A volume that the project
// may not delete comes with the reason.
absl::StatusOr<v1::ProjectVolumes> ListProjectVolumes(const store::ClusterView& view,
                                                      const v1::FindVolumesResponse& found,
                                                      const std::string& project);

}  // namespace uc::lifecycle

// Records in the store which volumes and host paths this machine's replicas use.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/controller.h"

namespace uc::replicas {

// Writes the volume and path locations that the store lacks for these replicas. The machine does
// this because only it knows the volumes that an image asks for. A location outlives its replica
// and its machine, until the user removes it.
absl::Status RecordDataLocations(const store::Mirror& mirror,
                                 volumes::VolumeManager& volume_manager,
                                 const std::string& machine_id,
                                 const std::vector<std::shared_ptr<Controller>>& controllers);

}  // namespace uc::replicas

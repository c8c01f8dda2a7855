// Notices when a new image expects its data at another path than the old one did.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "machine/cluster/store/mirror.h"
#include "machine/host/docker/engine.h"

namespace uc::replicas {

// Checks an image that the project's open rollout has just fetched to this machine. Returns
// FailedPrecondition if one of the rollout's replicas here would start without its data, because
// the image has moved or dropped a VOLUME. The error gives the lines to add to the Compose file.
absl::Status CheckImageVolumes(docker::Engine& engine, const store::Mirror& mirror,
                               const std::string& machine_id, const std::string& project,
                               const std::string& image);

}  // namespace uc::replicas

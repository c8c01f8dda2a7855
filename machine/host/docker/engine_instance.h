// Identifies the running instance of Docker, so that the daemon can tell when Docker has restarted.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/host/docker/api.h"

namespace uc::docker {

// Returns an id of the process that answers `api`. No other process, before or after a
// reboot, has the same id. Docker's API offers no such id.
absl::StatusOr<std::string> EngineInstanceId(const Api& api);

}  // namespace uc::docker

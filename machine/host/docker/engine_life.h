#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace uc::docker {

// Names the very process that answers on `socket`: no other, before or after a reboot, has that
// name. Docker's API tells nothing of the kind.
absl::StatusOr<std::string> EngineLife(const std::string& socket);

}  // namespace uc::docker

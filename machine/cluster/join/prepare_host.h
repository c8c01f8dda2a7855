// Makes this host ready to join, with the checks and packages of `uc machine add`.
#pragma once

#include "absl/status/status.h"
#include "uc/v1/setup.pb.h"

namespace uc::join {

// Installs what the host lacks. If the host cannot be used, fails before it changes anything. A
// host that is in a cluster already is left alone. Needs root.
absl::Status PrepareHost(const v1::MachineOptions& options);

}  // namespace uc::join

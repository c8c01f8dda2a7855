// Asks a machine about its ingress, for `uc caddy config`, `certs` and `root`.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Returns the reply of `machine` or, if that is empty, of the first machine by name that runs
// Caddy.
absl::StatusOr<v1::MachineReply> InspectIngress(Session& session, const std::string& machine,
                                                bool with_config);

}  // namespace uc::cli

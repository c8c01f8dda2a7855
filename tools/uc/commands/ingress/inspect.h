// Asks a machine about its ingress, for the commands of `uc ingress` and `uc cert`.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// Returns the reply of `machine` or, if that is empty, of the first machine by name that runs
// the ingress.
absl::StatusOr<v1::MachineReply> InspectIngress(Session& session, const std::string& machine,
                                                bool with_config);

}  // namespace uc::cli

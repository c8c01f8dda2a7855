// Lets `uc job run` use a service whose profile is off, and which no deploy has therefore sent.
#pragma once

#include "tools/uc/framework/command.h"

namespace uc::cli {

// If `name` is such a service of the Compose files here, deploys it with no replicas and no ports,
// together with the dependencies that are missing. A service that `uc deploy` has given replicas or
// ports is left as it is. `project` may be empty. Only stderr is written.
absl::Status DeployIfProfileIsOff(Session& session, const std::string& project,
                                  const std::string& name);

}  // namespace uc::cli

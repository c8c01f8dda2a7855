// The flag --pull of `uc deploy`, which stands alone or takes a policy as in Docker Compose.
#pragma once

#include "client/compose/compose.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

enum class PullChoice : uint8_t { kPolicy, kAskAgain, kAlways, kMissing, kNever };

// Reads the flag's `value`. After a bare --pull, it takes a policy's word out of `compose.services`
// unless the project has a service of that name. `compose` must have the console's input.
absl::StatusOr<PullChoice> TakePullChoice(const std::string& value, ComposeOptions& compose);

// Overrides the pull policies of the services that are not built. Returns PlanOptions::pull.
bool ApplyPullChoice(PullChoice choice, ComposeProject& project);

}  // namespace uc::cli

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "tools/uc/session.h"

namespace uc::cli {

// Plans, shows, asks, rolls out and reports: what every change to services goes through.
absl::StatusOr<ExitCode> Apply(Session& session, v1::Deployment deployment, bool pull = false);

// Applies each after a change to the machines. One that fails is reported, and the others go on.
ExitCode Restore(Session& session, const std::vector<v1::Deployment>& restorations);

}  // namespace uc::cli

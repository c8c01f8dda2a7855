#pragma once

#include "absl/status/statusor.h"
#include "tools/uc/session.h"

namespace uc::cli {

// Plans, shows, asks, rolls out and reports: what every change to services goes through.
absl::StatusOr<ExitCode> Apply(Session& session, const v1::Deployment& deployment,
                               bool pull = false);

}  // namespace uc::cli

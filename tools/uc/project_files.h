// What the commands that read a Compose project share.
#pragma once

#include "absl/status/statusor.h"
#include "client/compose/compose.h"
#include "tools/uc/session.h"

namespace uc::cli {

// Adds the working folder, the environment and, if a file is "-", standard input.
absl::StatusOr<ComposeOptions> WithSurroundings(Session& session, ComposeOptions options);

// Of the files and services that the command names.
absl::StatusOr<ComposeProject> LoadProject(Session& session, const DeployCommand& command,
                                           bool outline_only = false);

}  // namespace uc::cli

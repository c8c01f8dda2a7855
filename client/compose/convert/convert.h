// Converts a project's normal form to service specs, as the key table describes.
#pragma once

#include "client/compose/load/project.h"

namespace uc::compose {

// The mounted paths, and the files and variables of configs and secrets. A project's text can be
// checked where these are missing; its specs are then not fit to deploy.
enum class LocalInputs { kRead, kLeftUnread };

// Check the project's diagnostics before using the result. Of the options, it reads `services` and
// `outline_only`.
ComposeProject Convert(Project& project, const ComposeOptions& options,
                       LocalInputs inputs = LocalInputs::kRead);

}  // namespace uc::compose

// From the normal form to service specs, as the table of keys says.
#pragma once

#include "client/compose/project.h"

namespace uc::compose {

// Check the project's diagnostics before using the result. Of the options, it reads `services` and
// `outline_only`.
ComposeProject Convert(Project& project, const ComposeOptions& options);

}  // namespace uc::compose

#pragma once

#include "client/compose/load/project.h"

namespace uc::compose {

// Reports the conflicts between parts of a project that Docker Compose refuses, such as a reference
// to an undeclared volume.
void CheckConsistency(Project& project);

}  // namespace uc::compose

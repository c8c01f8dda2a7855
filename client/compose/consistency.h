#pragma once

#include "client/compose/project.h"

namespace uc::compose {

// What Compose refuses between the parts of a project, such as a name that nothing declares.
void CheckConsistency(Project& project);

}  // namespace uc::compose

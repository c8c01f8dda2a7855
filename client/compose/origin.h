#pragma once

#include <string>

#include "client/compose/files.h"

namespace uc::compose {

// For Deployment.origin. If Git tracks the first file, it stands for the repository's first commit
// and the files' paths there; else for the folder itself, which a rename keeps and a copy does not.
std::string OriginOf(const ProjectFiles& project);

}  // namespace uc::compose

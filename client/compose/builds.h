#pragma once

#include <map>
#include <string>

#include "client/compose/build_spec.h"
#include "client/compose/project.h"

namespace uc::compose {

// As ComposeProject::builds says.
std::map<std::string, BuildSpec> ReadBuilds(Project& project);

}  // namespace uc::compose

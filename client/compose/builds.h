#pragma once

#include <map>
#include <string>

#include "client/compose/build_spec.h"
#include "client/compose/load/project.h"

namespace uc::compose {

// Returns the builds of the selected services and of the services whose images they need, by name.
std::map<std::string, BuildSpec> ReadBuilds(Project& project);

}  // namespace uc::compose

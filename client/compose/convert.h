// From the merged tree to service specs, as the table of keys says.
#pragma once

#include <string>
#include <vector>

#include "client/compose/files.h"
#include "client/compose/node.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

// Checks every key of the project, and returns the services that the profiles enable, by name.
std::vector<v1::ServiceSpec> ConvertServices(const Node& root,
                                             const std::vector<std::string>& profiles,
                                             const ProjectFiles& project, FileReader& files,
                                             Diagnostics& diagnostics);

}  // namespace uc::compose

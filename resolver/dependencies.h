#pragma once

#include <map>
#include <string>
#include <vector>

namespace uc {

// For each service, those that it depends on. These need not be in the map.
using DependencyGraph = std::map<std::string, std::vector<std::string>>;

// The services of one cycle, with the first again at the end; or none.
std::vector<std::string> FindCycle(const DependencyGraph& graph);

}  // namespace uc

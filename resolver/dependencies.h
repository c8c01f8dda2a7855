// Finds cycles among the dependencies of services.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace uc {

// Maps each service to the services that it depends on. A dependency need not be a key of the map.
using DependencyGraph = std::map<std::string, std::vector<std::string>>;

// Returns the services of one cycle, with the first repeated at the end. The result is empty if the
// graph has no cycle.
std::vector<std::string> FindCycle(const DependencyGraph& graph);

}  // namespace uc

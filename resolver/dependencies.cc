#include "resolver/dependencies.h"

#include <algorithm>
#include <set>

namespace uc {

std::vector<std::string> FindCycle(const DependencyGraph& graph) {
  std::set<std::string> seen;
  for (const auto& [start, unused] : graph) {
    if (!seen.insert(start).second) continue;
    // `path` holds the services on the way from `start`. `followed` counts, for each of them, the
    // dependencies that the search has followed.
    std::vector<std::string> path = {start};
    std::map<std::string, size_t> followed = {{start, 0}};
    while (!path.empty()) {
      const std::vector<std::string>& dependencies = graph.at(path.back());
      size_t& count = followed[path.back()];
      if (count == dependencies.size()) {
        followed.erase(path.back());
        path.pop_back();
        continue;
      }
      const std::string& next = dependencies[count++];
      if (followed.contains(next)) {
        path.erase(path.begin(), std::ranges::find(path, next));
        path.push_back(next);
        return path;
      }
      if (graph.contains(next) && seen.insert(next).second) {
        path.push_back(next);
        followed[next] = 0;
      }
    }
  }
  return {};
}

}  // namespace uc

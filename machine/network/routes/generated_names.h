// Reads the names that Docker Compose gives to containers.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace uc::routes {

// Returns each project and service whose first container Docker Compose would call `name`, as
// PROJECT-SERVICE-1 or, before its version 2, as PROJECT_SERVICE_1.
inline std::vector<std::pair<std::string, std::string>> OwnersOfGeneratedName(
    absl::string_view name) {
  std::vector<std::pair<std::string, std::string>> owners;
  if (name.size() < 2 || name.back() != '1') return owners;
  const char separator = name[name.size() - 2];
  if (separator != '-' && separator != '_') return owners;
  name.remove_suffix(2);
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] == separator) owners.emplace_back(name.substr(0, at), name.substr(at + 1));
  }
  return owners;
}

}  // namespace uc::routes

// Tells which networks a service is on.
#pragma once

#include <set>
#include <string>

#include "google/protobuf/repeated_field.h"

namespace uc {

// Returns the network that a project's services are on unless they name others.
inline std::string DefaultNetwork(const std::string& project) { return project + "_default"; }

// Returns the networks that the `networks` field of a spec or a replica stands for. An empty field
// means the project's default network.
inline std::set<std::string> NetworkNames(
    const std::string& project, const google::protobuf::RepeatedPtrField<std::string>& networks) {
  if (networks.empty()) return {DefaultNetwork(project)};
  return {networks.begin(), networks.end()};
}

}  // namespace uc

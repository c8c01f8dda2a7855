// Tells which networks a service is on.
#pragma once

#include <set>
#include <string>

#include "google/protobuf/repeated_field.h"

namespace uc {

// Returns the networks that the `networks` field of a spec or a replica stands for. An empty field
// means the project's default network.
inline std::set<std::string> NetworkNames(
    const std::string& project, const google::protobuf::RepeatedPtrField<std::string>& networks) {
  if (networks.empty()) return {project + "_default"};
  return {networks.begin(), networks.end()};
}

}  // namespace uc

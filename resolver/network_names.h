#pragma once

#include <set>
#include <string>

#include "google/protobuf/repeated_field.h"

namespace uc {

// The networks that the `networks` of a spec or a replica stand for.
inline std::set<std::string> NetworkNames(
    const std::string& project, const google::protobuf::RepeatedPtrField<std::string>& networks) {
  if (networks.empty()) return {project + "_default"};
  return {networks.begin(), networks.end()};
}

}  // namespace uc

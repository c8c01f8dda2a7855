// The etcd program that the build has put into ucd.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace uc::store {

// Returns the program's path below `folder`. Each build of etcd has another path.
std::string EtcdProgramPath(const std::string& folder);

// Writes the program to that path unless it is there, and removes all else in `folder`.
absl::Status UnpackEtcdProgram(const std::string& folder);

}  // namespace uc::store

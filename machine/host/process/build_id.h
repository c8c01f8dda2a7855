// Identifies the exact build of the running program.
#pragma once

#include <string>

namespace uc::process {

// Returns the linker's hash of this program in hex, which tells two builds of one version apart.
std::string BuildId();

}  // namespace uc::process

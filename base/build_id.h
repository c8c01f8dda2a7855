#pragma once

#include <string>

namespace uc {

// The linker's hash of this program, in hex, which tells two builds of one version apart.
std::string BuildId();

}  // namespace uc

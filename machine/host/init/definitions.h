// The files that tell an init system about the daemon.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace uc {

// OK if `program` is an absolute path that is plain text in both of them.
absl::Status CheckProgramPath(const std::string& program);

std::string SystemdUnit(const std::string& program);
std::string InitScript(const std::string& program);

}  // namespace uc

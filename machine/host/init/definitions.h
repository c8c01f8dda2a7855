// The systemd unit and the init script that define the daemon as a service.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace uc::init {

// Checks that `program` is an absolute path that needs no quoting in the unit or the script.
absl::Status CheckProgramPath(const std::string& program);

std::string SystemdUnit(const std::string& program);
std::string InitScript(const std::string& program);

}  // namespace uc::init

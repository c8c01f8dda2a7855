// What the installer needs to know of the supervisor.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"

namespace uc {

// Of the ManagedProcess that it runs.
inline constexpr char kDaemonName[] = "ucd";

// A running supervisor holds it locked with flock(2), and has written its process id into it.
inline std::string SupervisorLockPath() { return Folders().run + "/supervisor.lock"; }

inline std::string DaemonLogPath() { return Folders().log + "/ucd.log"; }

// Where this program was started from, even if that file has been replaced since.
absl::StatusOr<std::string> OwnProgramPath();

}  // namespace uc

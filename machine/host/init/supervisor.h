// The names and paths that the installer shares with the supervisor.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "machine/host/process/folders.h"

namespace uc::init {

// The name of the ManagedProcess as which the supervisor runs the daemon.
inline constexpr char kDaemonName[] = "ucd";

// A running supervisor holds this file locked with flock(2), and has written its pid into the file.
inline std::string SupervisorLockPath() { return process::Folders().run + "/supervisor.lock"; }

inline std::string DaemonLogPath() { return process::Folders().log + "/ucd.log"; }

// Returns the path that this program was started from, even if that file has been replaced since.
absl::StatusOr<std::string> OwnProgramPath();

}  // namespace uc::init

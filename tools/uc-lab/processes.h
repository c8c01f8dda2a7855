// Finds and ends a host's processes. A process is identified by the host's PID namespace, never by
// its name alone.
#pragma once

#include <sys/types.h>

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Records the calling process as the host's init. Call it while /proc is still the real host's.
absl::Status RecordInit(const Host& host);

// Returns the id of the host's init as the real host sees it, or FailedPrecondition if the host is
// down.
absl::StatusOr<pid_t> FindInit(const Host& host);

// Kills the host's init, and with it every process of the host, and waits until they are gone. A
// host that is already down is not an error.
absl::Status KillInit(const Host& host);

// A program's file name, and its first argument if that matters.
struct Program {
  std::string name;
  std::string subcommand;
};

// IsRunning and KillProgram look at the host's own processes, not at the processes in its
// containers.
bool IsRunning(const Host& host, const Program& program);
// Kills every process of the program and waits for it. Returns NotFound if the program is not
// running.
absl::Status KillProgram(const Host& host, const Program& program);

}  // namespace uc::lab

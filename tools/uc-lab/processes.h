// Finds and ends a host's processes. They are known by its PID namespace, never by name alone.
#pragma once

#include <sys/types.h>

#include <string>

#include "absl/status/statusor.h"
#include "tools/uc-lab/lab.h"

namespace uc::lab {

// Notes the calling process as the host's init. Call it while /proc is still the real host's.
absl::Status RecordInit(const Host& host);

// The id of the host's init as the real host sees it. FailedPrecondition if the host is down.
absl::StatusOr<pid_t> FindInit(const Host& host);

// Kills the init, which takes every process of the host along, and waits until they are gone. It
// is no error if the host is down.
absl::Status KillInit(const Host& host);

// A program's file name, and its first argument if that matters.
struct Program {
  std::string name;
  std::string subcommand;
};

// These two look at the host's own processes, not at those in its containers.
bool IsRunning(const Host& host, const Program& program);
// NotFound if the program does not run.
absl::Status KillProgram(const Host& host, const Program& program);

}  // namespace uc::lab

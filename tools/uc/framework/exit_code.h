#pragma once

#include <cstdint>

namespace uc::cli {

// The codes that `uc` exits with. Scripts rely on them.
enum ExitCode : uint8_t {
  kDone = 0,
  // The command failed, and changed nothing.
  kFailed = 1,
  kUsage = 2,
  kRolledBack = 3,
  // A change is incomplete or paused, or continues out of the client's sight.
  kUnfinished = 4,
  // Only `uc rollout status` exits with this.
  kUnderWay = 5,
  // Only `uc service update`, `uc scale` and `uc rollback` exit with the next three.
  kNoSuchService = 6,
  kChangedElsewhere = 7,
  kDeletedAfterUpdate = 8,
  // Only `uc status` exits with this.
  kUnhealthy = 9,
};

}  // namespace uc::cli

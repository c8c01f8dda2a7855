#include "machine/host/process/daemon_process.h"

#include <malloc.h>

#include <csignal>

#include "absl/synchronization/mutex.h"

namespace uc::process {

void PrepareDaemonProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // By default malloc has up to eight arenas for each core, and each arena keeps the memory that a
  // burst of threads has freed.
  mallopt(M_ARENA_MAX, 1);
}

}  // namespace uc::process

#include "machine/host/process/own_process.h"

#include <malloc.h>

#include <csignal>

#include "absl/synchronization/mutex.h"

namespace uc {

void PrepareOwnProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // By default there are eight heaps for each core, and each keeps what a burst of threads has
  // left.
  mallopt(M_ARENA_MAX, 1);
}

}  // namespace uc

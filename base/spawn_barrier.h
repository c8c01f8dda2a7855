// A child process holds a copy of each of its parent's descriptors from its fork until just before
// its exec. A port or a lock that the parent gives up in that time would stay taken, and a program
// that it has just written could not be run. So Fd waits for those children when it closes.
#pragma once

#include <cstdint>

namespace uc {

// Exists while a child is being started, until that child has closed what it inherited. The thread
// that holds one must not close an Fd.
class SpawnInProgress {
 public:
  SpawnInProgress();
  SpawnInProgress(const SpawnInProgress&) = delete;
  SpawnInProgress& operator=(const SpawnInProgress&) = delete;
  ~SpawnInProgress();

 private:
  uint64_t number_ = 0;
};

// Returns when each spawn that was in progress at the call has ended, or has hung for seconds. It
// does not wait for later ones, and leaves errno as it is.
void AwaitSpawnsInProgress();

}  // namespace uc

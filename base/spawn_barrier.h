// A barrier between closing a descriptor and starting a child process.
//
// A child holds a copy of each of its parent's descriptors from its fork until just before its
// exec. A port or a lock that the parent gives up in that time would stay taken, and a program that
// the parent has just written could not be run. So Fd waits for those children when it closes.
#pragma once

#include <cstdint>

namespace uc {

// Marks a child as being started. Keep the object alive until the child has closed the descriptors
// that it inherited. The thread that holds the object must not close an Fd.
class SpawnInProgress {
 public:
  SpawnInProgress();
  SpawnInProgress(const SpawnInProgress&) = delete;
  SpawnInProgress& operator=(const SpawnInProgress&) = delete;
  ~SpawnInProgress();

 private:
  uint64_t number_ = 0;
};

// Waits until each spawn that was in progress at the call has ended, or for five seconds if one
// hangs. Does not wait for later spawns, and preserves errno.
void AwaitSpawnsInProgress();

}  // namespace uc

#include "base/spawn_barrier.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <set>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace uc {
namespace {

// An exec from a network file system can hang, which must not stop every other thread.
constexpr absl::Duration kMaxSpawnWait = absl::Seconds(5);

// The number of spawns in progress. It is nearly always zero, and a close then skips the mutex.
std::atomic<int> spawn_count = 0;

struct Spawns {
  absl::Mutex mutex;
  uint64_t last ABSL_GUARDED_BY(mutex) = 0;
  std::set<uint64_t> in_progress ABSL_GUARDED_BY(mutex);
};

Spawns& AllSpawns() {
  static Spawns* spawns = [] {
    // A forked copy of this process lacks the threads that would end the spawns in progress, so the
    // copy starts with none.
    pthread_atfork(nullptr, nullptr, [] {
      spawns = new Spawns;
      spawn_count = 0;
    });
    return new Spawns;
  }();
  return *spawns;
}

}  // namespace

SpawnInProgress::SpawnInProgress() {
  Spawns& spawns = AllSpawns();
  const absl::MutexLock lock(&spawns.mutex);
  number_ = ++spawns.last;
  spawns.in_progress.insert(number_);
  ++spawn_count;
}

SpawnInProgress::~SpawnInProgress() {
  Spawns& spawns = AllSpawns();
  const absl::MutexLock lock(&spawns.mutex);
  spawns.in_progress.erase(number_);
  --spawn_count;
}

void AwaitSpawnsInProgress() {
  if (spawn_count == 0) return;
  const int error = errno;
  {
    Spawns& spawns = AllSpawns();
    const absl::MutexLock lock(&spawns.mutex);
    const uint64_t last = spawns.last;
    const auto ended = [&]() ABSL_SHARED_LOCKS_REQUIRED(spawns.mutex) {
      return spawns.in_progress.empty() || *spawns.in_progress.begin() > last;
    };
    if (!spawns.mutex.AwaitWithTimeout(absl::Condition(&ended), kMaxSpawnWait))
      spawns.in_progress.erase(spawns.in_progress.begin(), spawns.in_progress.upper_bound(last));
  }
  errno = error;
}

}  // namespace uc

// Keeps the archives that this machine has just loaded, for the machines that want the same next.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/fd.h"
#include "base/threads.h"

namespace uc::images {

// An engine takes as long to save a small top layer as to save the whole image. After a push, the
// other machines usually lack the same layers as this one did, so they can get the same archive.
// Thread-safe.
class RecentArchives {
 public:
  // The limit on all archives together, beyond which the oldest go.
  static constexpr uint64_t kMaxBytes = 256 << 20;
  static constexpr size_t kMaxCount = 64;
  static constexpr absl::Duration kLifetime = absl::Minutes(5);

  // The tar of the image with `digest`, without its `held_layers` lowest layers.
  struct Archive {
    std::string digest;
    uint32_t held_layers = 0;
    // A file with no name.
    std::shared_ptr<const Fd> file;
    uint64_t bytes = 0;
  };

  void Keep(Archive archive, absl::Time now);
  std::optional<Archive> Find(const std::string& digest, uint32_t held_layers) const;

 private:
  struct Entry {
    Archive archive;
    absl::Time expiry;
  };

  // Drops what is too old or too much, and returns the time until the next archive expires.
  absl::Duration Prune(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  // The oldest comes first.
  std::deque<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  // This thread starts with the first archive.
  std::optional<Worker> pruner_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::images

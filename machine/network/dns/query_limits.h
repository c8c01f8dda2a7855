// What keeps one container from using up the DNS server.
#pragma once

#include <map>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/ipv4.h"

namespace uc {

// Allows each asker so many queries in each second. Thread-safe.
class RateLimit {
 public:
  explicit RateLimit(int per_second) : per_second_(per_second) {}

  bool Admit(Ipv4Address asker, absl::Time now);

 private:
  const int per_second_;
  absl::Mutex mutex_;
  int64_t second_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<Ipv4Address, int> counts_ ABSL_GUARDED_BY(mutex_);
};

// Bounds work in progress, in all and for each asker. Thread-safe.
class ConcurrencyLimit {
 public:
  // Holds a place until its last copy is gone, which must be before the limit is.
  using Place = std::shared_ptr<void>;

  ConcurrencyLimit(int total, int per_asker) : per_asker_(per_asker), free_(total) {}

  // Null if there is none.
  Place Take(Ipv4Address asker);

 private:
  void Return(Ipv4Address asker);

  const int per_asker_;
  absl::Mutex mutex_;
  int free_ ABSL_GUARDED_BY(mutex_);
  std::map<Ipv4Address, int> taken_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc

// Limits that keep one container from overloading the DNS server.
#pragma once

#include <map>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/ipv4.h"

namespace uc::dns {

// Allows each client a fixed number of queries in each second of the clock. Thread-safe.
class RateLimit {
 public:
  explicit RateLimit(int per_second) : per_second_(per_second) {}

  // Counts a query, and returns whether the client is still within its limit.
  bool Admit(Ipv4Address client, absl::Time now);

 private:
  const int per_second_;
  absl::Mutex mutex_;
  int64_t second_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<Ipv4Address, int> counts_ ABSL_GUARDED_BY(mutex_);
};

// Limits the work in progress, both in total and for each client. Each piece of work holds a
// Permit. Thread-safe.
class ConcurrencyLimit {
 public:
  // A permit is released when its last copy is destroyed, which must happen before the
  // ConcurrencyLimit is destroyed.
  using Permit = std::shared_ptr<void>;

  ConcurrencyLimit(int total, int per_client) : per_client_(per_client), free_(total) {}

  // Returns a permit, or null if either limit has been reached.
  Permit TryAcquire(Ipv4Address client);

 private:
  void Release(Ipv4Address client);

  const int per_client_;
  absl::Mutex mutex_;
  int free_ ABSL_GUARDED_BY(mutex_);
  std::map<Ipv4Address, int> taken_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::dns

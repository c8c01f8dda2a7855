#include "machine/network/dns/query_limits.h"

namespace uc {

bool RateLimit::Admit(Ipv4Address asker, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  if (const int64_t second = absl::ToUnixSeconds(now); second != second_) {
    second_ = second;
    counts_.clear();
  }
  return ++counts_[asker] <= per_second_;
}

ConcurrencyLimit::Place ConcurrencyLimit::Take(Ipv4Address asker) {
  const absl::MutexLock lock(&mutex_);
  if (free_ == 0 || taken_[asker] == per_asker_) return nullptr;
  --free_;
  ++taken_[asker];
  return {this, [asker](ConcurrencyLimit* limit) { limit->Return(asker); }};
}

void ConcurrencyLimit::Return(Ipv4Address asker) {
  const absl::MutexLock lock(&mutex_);
  ++free_;
  if (--taken_[asker] == 0) taken_.erase(asker);
}

}  // namespace uc

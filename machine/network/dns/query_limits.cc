#include "machine/network/dns/query_limits.h"

namespace uc::dns {

bool RateLimit::Admit(Ipv4Address client, absl::Time now) {
  const absl::MutexLock lock(&mutex_);
  if (const int64_t second = absl::ToUnixSeconds(now); second != second_) {
    second_ = second;
    counts_.clear();
  }
  return ++counts_[client] <= per_second_;
}

ConcurrencyLimit::Permit ConcurrencyLimit::TryAcquire(Ipv4Address client) {
  const absl::MutexLock lock(&mutex_);
  if (free_ == 0 || taken_[client] == per_client_) return nullptr;
  --free_;
  ++taken_[client];
  return {this, [client](ConcurrencyLimit* limit) { limit->Release(client); }};
}

void ConcurrencyLimit::Release(Ipv4Address client) {
  const absl::MutexLock lock(&mutex_);
  ++free_;
  if (--taken_[client] == 0) taken_.erase(client);
}

}  // namespace uc::dns

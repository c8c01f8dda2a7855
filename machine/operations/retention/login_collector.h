#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/threads.h"
#include "machine/cluster/store/mirror.h"

namespace uc {

// Decides which stored logins no kept revision needs. A deploy stores its login before its rollout
// begins, so a login that has never been seen in use gets a few minutes. Not thread-safe.
class LoginExpiry {
 public:
  static constexpr absl::Duration kGracePeriod = absl::Minutes(10);

  struct Verdict {
    // Ids in ClusterView::images.
    std::vector<std::string> expired;
    // When the next grace period ends.
    absl::Time next = absl::InfiniteFuture();
  };

  Verdict Review(const ClusterView& view, absl::Time now);

 private:
  // For each login that has been seen in use, the store revision at which it was saved.
  std::map<std::string, int64_t> used_;
};

// Removes expired logins from the store. Every machine runs one, and the first that is live acts.
class LoginCollector {
 public:
  LoginCollector(Mirror& mirror, std::string machine_id);

 private:
  absl::Duration Collect();

  Mirror& mirror_;
  const std::string machine_id_;
  LoginExpiry expiry_;
  Worker worker_;
  Mirror::Subscription changes_;
};

}  // namespace uc

// Removes the registry logins that no kept revision needs any more.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/threads.h"
#include "machine/cluster/store/mirror.h"

namespace uc::retention {

// Decides which stored logins no kept revision needs. A deploy stores its login before its rollout
// begins, so a login that has never been seen in use gets a few minutes. Not thread-safe.
class LoginExpiry {
 public:
  static constexpr absl::Duration kGracePeriod = absl::Minutes(10);

  struct Decision {
    // The ids in ClusterView::logins of the logins to remove.
    std::vector<std::string> expired;
    // The time at which the next grace period ends.
    absl::Time next_check = absl::InfiniteFuture();
  };

  Decision Evaluate(const store::ClusterView& view, absl::Time now);

 private:
  // The store revision at which each login was saved, for the logins that have been seen in use.
  std::map<std::string, int64_t> used_;
};

// Removes expired logins from the store, on its own thread. Every machine runs one, but only the
// machine in charge acts.
class LoginCollector {
 public:
  LoginCollector(store::Mirror& mirror, std::string machine_id);

 private:
  absl::Duration Collect();

  store::Mirror& mirror_;
  const std::string machine_id_;
  LoginExpiry expiry_;
  Worker worker_;
  store::Mirror::Subscription changes_;
};

}  // namespace uc::retention

#pragma once

#include <string>

#include "base/threads.h"
#include "machine/deploy/rollout/deployer.h"
#include "machine/operations/maintenance/repair_policy.h"

namespace uc::maintenance {

// Starts the repairs that a RepairPolicy proposes, each as a rollout. Every machine runs one. It
// works on its own thread, from its construction until its destruction.
class Repairer {
 public:
  Repairer(store::Mirror& mirror, rollout::Deployer& deployer, std::string machine_id);

 private:
  absl::Duration RunPass(const Cancellation& stopping);

  store::Mirror& mirror_;
  rollout::Deployer& deployer_;
  RepairPolicy policy_;
  Worker worker_;
  store::Mirror::Subscription subscription_;
};

}  // namespace uc::maintenance

#pragma once

#include <string>

#include "base/threads.h"
#include "machine/deploy/rollout/deployer.h"
#include "machine/operations/maintenance/repair_policy.h"

namespace uc {

// Starts the repairs that a RepairPolicy proposes, each as a rollout. Every machine runs one. It
// works on its own thread, from its construction until its destruction.
class Repairer {
 public:
  Repairer(Mirror& mirror, Deployer& deployer, std::string machine_id);

 private:
  absl::Duration RunPass(const Cancellation& stopping);

  Mirror& mirror_;
  Deployer& deployer_;
  RepairPolicy policy_;
  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc

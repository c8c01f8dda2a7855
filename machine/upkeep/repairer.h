#pragma once

#include <string>

#include "base/threads.h"
#include "machine/rollout/deployer.h"
#include "machine/upkeep/vigil.h"

namespace uc {

// Starts the repairs that a Vigil proposes, each as a rollout.
class Repairer {
 public:
  Repairer(Mirror& mirror, Deployer& deployer, std::string machine_id);

 private:
  absl::Duration Tend(const Cancellation& stopping);

  Mirror& mirror_;
  Deployer& deployer_;
  Vigil vigil_;
  Worker worker_;
  Mirror::Subscription subscription_;
};

}  // namespace uc

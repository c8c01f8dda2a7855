#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/store/mirror.h"
#include "machine/containers/replicas/controller.h"
#include "machine/containers/replicas/liveness.h"

namespace uc::replicas {

// Gathers the facts for liveness.h about this machine's ready replicas, and tells their controllers
// the verdicts. It never calls Docker. Not thread-safe.
class LivenessWatcher {
 public:
  // Looks at each replica once, and returns when to do so again.
  absl::Duration Check(const std::vector<std::shared_ptr<Controller>>& controllers,
                       const store::Mirror& mirror);

 private:
  // The tracker of each run, by the replica's name and the run's pid.
  std::map<std::pair<std::string, int>, LivenessTracker> trackers_;
};

}  // namespace uc::replicas

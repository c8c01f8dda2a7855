#pragma once

#include <functional>
#include <string>

#include "base/threads.h"
#include "machine/cluster/store/mirror.h"
#include "machine/telemetry/alerts/problem_tracker.h"

namespace uc::alerts {

// Keeps the store's list of problems, from which the cluster journal makes events. Every machine
// has a watcher, and the coordinator's does the work, on a thread of its own. The mirror must
// outlive it.
class ProblemWatcher {
 public:
  ProblemWatcher(store::Mirror& mirror, std::string machine_id,
                 std::function<v1::ClusterReport()> gather_report);

 private:
  absl::Duration RunPass();

  store::Mirror& mirror_;
  const std::string machine_id_;
  const std::function<v1::ClusterReport()> gather_report_;
  // Only the worker's thread uses these fields.
  ProblemTracker tracker_;
  bool was_coordinator_ = false;
  Worker worker_;
};

}  // namespace uc::alerts

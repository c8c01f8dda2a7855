// Checks, before a volume move stops anything, that the volumes' services could start on the
// machine that they go to.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/plan.pb.h"

namespace uc {

struct VolumeArrival {
  std::string source_id;
  std::string target_id;
  std::vector<std::string> volumes;
  // By project.
  std::map<std::string, std::set<std::string>> services;
  // By project, the revision at which the move took its lock. A dry run has none.
  std::map<std::string, int64_t> locks;
};

// Makes the plan of each project as it will be made once the volumes have moved. `censuses` has one
// for each project. A service's own machines and constraints are not held against the target: a
// move is how their change is prepared, and it warns of them.
absl::StatusOr<std::vector<v1::Plan>> PlanArrival(ClusterView view,
                                                  std::map<std::string, Census> censuses,
                                                  const VolumeArrival& arrival);

// Makes those plans, and asks the target about the services' host ports and paths. Unless it is a
// dry run, it then has the target fetch their images.
absl::Status CheckArrival(const Mirror& mirror, Peers& peers, const VolumeArrival& arrival,
                          const Cancellation& cancellation);

}  // namespace uc

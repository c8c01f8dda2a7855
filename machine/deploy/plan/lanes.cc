#include "machine/deploy/plan/lanes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "proto/convert.h"

namespace uc::plan {

std::vector<Lane> MakeLanes(const ServicePlan& service, const v1::RolloutConfig& config) {
  Batch replacements;
  for (const ReplicaOp& op : service.ops) {
    if (op.action == v1::ReplicaChange::ACTION_REPLACE) replacements.push_back(&op);
  }
  // Replicas that are down go first: replacing one costs no capacity, and may gain some.
  std::stable_partition(replacements.begin(), replacements.end(), [](const ReplicaOp* op) {
    return op->old->state != v1::ReplicaStatus::STATE_RUNNING;
  });
  const bool paced = config.has_parallelism() || FromProto(config.delay()) > absl::ZeroDuration();
  const size_t width = config.has_parallelism() ? config.parallelism() : 1;
  // The null key holds the lane that all machines share.
  std::map<const ObservedMachine*, Lane> by_machine;
  std::vector<Lane> lanes;
  for (const ReplicaOp* op : replacements) {
    if (op->follows_owner) {
      lanes.push_back({Batch{op}});
      continue;
    }
    Lane& lane = by_machine[paced || op->stop_first ? nullptr : op->machine];
    if (lane.empty() || lane.back().size() == width) lane.emplace_back();
    lane.back().push_back(op);
  }
  for (auto& [machine, lane] : by_machine) lanes.push_back(std::move(lane));
  return lanes;
}

}  // namespace uc::plan

// The initial content of the store for a new epoch, which begins when a cluster is founded,
// recovered or restored.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc::membership {

// The content with which a new epoch's store starts, and the facts that the founder needs from it.
struct Seed {
  v1::StoreCopy store;
  v1::ClusterSettings cluster;
  // The cluster's machines, of which only the founder is marked as a voter.
  std::vector<v1::Machine> machines;
  // The projects whose open rollouts were paused.
  std::vector<std::string> paused;
};

// Sets the record's outcome to paused, for a rollout that is interrupted without its leader.
void PauseRollout(const std::string& failure, v1::RolloutRecord& record);

// Returns the seed of a new cluster's first epoch, with `founder` as the only machine.
absl::StatusOr<Seed> FirstSeed(const v1::ClusterSettings& cluster, const v1::Machine& founder,
                               const store::Codec& codec, const std::string& epoch_id);

// Returns the seed of the epoch after that of `copy`. The machines whose ids are in `lost` are
// evicted, open rollouts are paused, and locks and leases are dropped. If `founder` is new, it is
// added and replaces any machine with the same name.
absl::StatusOr<Seed> NextSeed(v1::StoreCopy copy, const std::set<std::string>& lost,
                              const v1::Machine& founder, const store::Codec& codec,
                              const std::string& epoch_id);

}  // namespace uc::membership

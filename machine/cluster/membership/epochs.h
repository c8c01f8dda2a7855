// The first content of a store, at the start of each epoch: a founding, a recovery or a restore.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/cluster/store/view.h"

namespace uc {

struct Seed {
  v1::StoreCopy store;
  v1::ClusterSettings cluster;
  // With the founder, and only the founder, as a voter.
  std::vector<v1::Machine> machines;
  // Projects whose open rollouts were paused.
  std::vector<std::string> paused;
};

// Gives the record the outcome of a pause that no leader has decided.
void PauseRollout(const std::string& failure, v1::RolloutRecord& record);

// A cluster of `founder` alone, in its first epoch.
absl::StatusOr<Seed> FirstSeed(const v1::ClusterSettings& cluster, const v1::Machine& founder,
                               const Codec& codec, const std::string& epoch_id);

// The next epoch after that of `copy`. The machines with ids in `lost` are evicted, open rollouts
// are paused, and locks and leases are dropped. `founder` is added if it is new, and then takes the
// place of any machine with its name.
absl::StatusOr<Seed> NextSeed(v1::StoreCopy copy, const std::set<std::string>& lost,
                              const v1::Machine& founder, const Codec& codec,
                              const std::string& epoch_id);

}  // namespace uc

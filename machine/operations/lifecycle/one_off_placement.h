// Chooses the machine on which a one-off container runs.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc::lifecycle {

// Returns the service's committed spec, which points into the view, and the revision under which
// that spec is kept.
absl::StatusOr<std::pair<const v1::ServiceSpec*, uint64_t>> FindDeployed(
    const store::ClusterView& view, const std::string& project, const std::string& service);

// Places a one-off container beside one of the service's replicas, whose machine has the image and
// the volumes. If no replica is available, the container goes where a new replica would. `snapshot`
// must have been taken for planning.
absl::StatusOr<v1::OneOffPlace> PlaceOneOff(const store::ClusterView& view,
                                            const rollout::ClusterSnapshot& snapshot,
                                            const v1::ServiceName& name);

// Returns what a one-off container on that machine shares with others: the same as the replica
// beside it, or else what the spec asks for.
std::vector<v1::Join> JoinsOfOneOff(const store::ClusterView& view, const v1::ServiceSpec& spec,
                                    const v1::Replica& one_off, const std::string& machine_id);

}  // namespace uc::lifecycle

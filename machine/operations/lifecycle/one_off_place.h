#pragma once

#include "absl/status/statusor.h"
#include "machine/deploy/rollout/observe.h"
#include "uc/v1/lifecycle.pb.h"

namespace uc {

// The committed spec, with the revision under which it is kept. It points into the view.
absl::StatusOr<std::pair<const v1::ServiceSpec*, uint64_t>> FindDeployed(
    const ClusterView& view, const std::string& project, const std::string& service);

// A one-off container goes beside one of the service's replicas, whose machine has its image and
// its volumes; with none there, where a new one would. `census` is one for planning.
absl::StatusOr<v1::OneOffPlace> PlaceOneOff(const ClusterView& view, const Census& census,
                                            const v1::ServiceName& name);

}  // namespace uc

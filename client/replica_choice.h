// Finds what NAME[.PROJECT][/CONTAINER] means in the cluster's lists. CONTAINER is a slot, `hook`,
// a container's name, or the start of its id. If several projects have a service NAME, that of the
// project `home` is meant; without one there it is an error.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/stream.pb.h"

namespace uc {

using ReplicaEntry = v1::ListReplicasResponse::Entry;

// For NAME[.PROJECT] alone. It finds a service that has no replicas too.
absl::StatusOr<v1::ListServicesResponse::Entry> FindService(const v1::ListServicesResponse& list,
                                                            const std::string& name,
                                                            const std::string& home = "");

// NotFound unless it matches a replica now. That of a service or a slot matches later ones too.
absl::StatusOr<v1::ReplicaSelector> FindSelector(const v1::ListReplicasResponse& list,
                                                 const std::string& target,
                                                 const std::string& home = "");

// All that it matches, in the list's order, with hooks and leftovers. Never empty.
absl::StatusOr<std::vector<ReplicaEntry>> FindReplicas(const v1::ListReplicasResponse& list,
                                                       const std::string& target,
                                                       const std::string& home = "");

// The best one to work in: running before stopped, routed and ready before not, and then the lowest
// slot. With `must_run`, FailedPrecondition if none runs.
absl::StatusOr<ReplicaEntry> ChooseReplica(const v1::ListReplicasResponse& list,
                                           const v1::ReplicaSelector& selector, bool must_run);

}  // namespace uc

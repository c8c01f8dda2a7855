// Looks up a target of the form NAME[.PROJECT][/CONTAINER] in the cluster's lists. CONTAINER is a
// slot, `hook`, a container's name, or a prefix of a container's id. If several projects have a
// service NAME, the service of the project `home` is meant; if `home` has none, the name is
// ambiguous, which is an error.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/stream.pb.h"

namespace uc {

using ReplicaEntry = v1::ListReplicasResponse::Entry;

// Looks up NAME[.PROJECT]. It also finds a service that has no replicas.
absl::StatusOr<v1::ListServicesResponse::Entry> FindService(const v1::ListServicesResponse& list,
                                                            const std::string& name,
                                                            const std::string& home = "");

// Returns NotFound unless the target matches a replica now. The selector of a service or a slot
// also matches later replicas.
absl::StatusOr<v1::ReplicaSelector> FindSelector(const v1::ListReplicasResponse& list,
                                                 const std::string& target,
                                                 const std::string& home = "");

// Returns every match in the list's order, including hooks and leftovers. The result is never
// empty.
absl::StatusOr<std::vector<ReplicaEntry>> FindReplicas(const v1::ListReplicasResponse& list,
                                                       const std::string& target,
                                                       const std::string& home = "");

// Returns the best replica to work in. It prefers a running replica, then a ready and routed one,
// and then the lowest slot. With `must_run`, it returns FailedPrecondition if no replica runs.
absl::StatusOr<ReplicaEntry> ChooseReplica(const v1::ListReplicasResponse& list,
                                           const v1::ReplicaSelector& selector, bool must_run);

}  // namespace uc

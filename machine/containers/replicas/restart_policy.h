// What the exit of a server's container means: whether it is started again, and when.
#pragma once

#include "machine/containers/replicas/replica_state.h"

namespace uc::replicas {

// Returns whether the container's exit is the end of its work.
bool HasCompleted(const ReplicaState& state, const docker::ContainerInfo& container,
                  absl::Time now);

bool RestartsAfter(const v1::RestartPolicy& policy, int exit_code);

// Returns whether the run that has ended was steady enough to reset the count of attempts.
bool HasLasted(const v1::LocalReplica& record, const docker::ContainerInfo& container,
               absl::Time now);

// Returns how long the next restart waits.
absl::Duration RestartDelay(const ReplicaState& state, absl::Time now);

}  // namespace uc::replicas

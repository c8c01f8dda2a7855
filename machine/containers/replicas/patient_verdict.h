// Decides a start, a check or a monitor command for a replica of a new service, which follows its
// restart policy while it comes up.
#pragma once

#include "machine/containers/replicas/verdicts.h"

namespace uc::replicas {

// The command is over once the replica is ready, for a monitor once a run has stayed so for the
// period, and in any case once the replica is not to run again. Until then the result is pending, a
// moment after `began`, and the leader either sends the command again or gives the replica up.
Verdict PatientVerdict(const ReplicaState& state, const v1::MachineCommand& command,
                       absl::Time began, absl::Time now);

}  // namespace uc::replicas

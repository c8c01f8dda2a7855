// Derives the events of a replica or an agent from its checkpoint, which is what was last reported,
// and from what is observed now. Each function advances the checkpoint, so that the same
// observation gives no further events. The caller fills in each event's time and machine.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/containers/replicas/observed_status.h"
#include "machine/host/process/process_runs.h"
#include "uc/v1/event_journal.pb.h"

namespace uc::events {

// When the machine began and finished making sure that it has an image.
struct PullTimes {
  absl::Time started;
  absl::Time stopped;
};

// Returns the new events of a replica. `ports` are the replica's current ports. `pull` may be null.
std::vector<v1::Event> ReplicaEvents(v1::ReplicaCheckpoint& checkpoint,
                                     const replicas::ObservedStatus& observed,
                                     const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports,
                                     const PullTimes* pull, absl::Time now);

// Returns the new events of the helper program `agent`.
std::vector<v1::Event> AgentEvents(v1::AgentCheckpoint& checkpoint, const std::string& agent,
                                   const process::ProcessRuns& observed);

// Returns what failed, without the details. The details may quote a container's output, and so a
// secret.
std::string FailureSummary(const std::string& failure);

}  // namespace uc::events

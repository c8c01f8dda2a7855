// From what was last reported of a replica or an agent, and what is seen now, to the events in
// between. Each function moves its mark on, so that the same sight gives nothing more. The events
// lack their time and their machine.
#pragma once

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/containers/replicas/sighting.h"
#include "machine/host/process/process_runs.h"
#include "uc/v1/event_journal.pb.h"

namespace uc {

// When the machine made sure of an image.
struct Pull {
  absl::Time started;
  absl::Time stopped;
};

// `ports` are the replica's as they are now. `pull` may be null.
std::vector<v1::Event> ReplicaEvents(v1::ReplicaMark& mark, const Sighting& seen,
                                     const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports,
                                     const Pull* pull, absl::Time now);

std::vector<v1::Event> AgentEvents(v1::AgentMark& mark, const std::string& agent,
                                   const ProcessRuns& seen);

// What failed, without the details. Those may quote what a container wrote, and so a secret.
std::string Headline(const std::string& failure);

}  // namespace uc

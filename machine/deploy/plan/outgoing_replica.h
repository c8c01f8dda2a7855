// Questions about a replica that a plan stops: what it holds, and whether anything must wait for
// it.
#pragma once

#include "machine/deploy/plan/cluster_state.h"

namespace uc::plan {

// Returns whether the service's replicas listen on their machines' ports, through host ports or the
// host's network.
bool UsesHostPorts(const v1::ServiceSpec& spec);

// Returns whether `old` holds a port or a MAC address that a replica of `spec` would need on
// `machine`.
bool HoldsHostPortOf(const ObservedReplica& old, const v1::ServiceSpec& spec,
                     const ObservedMachine& machine);

// Returns whether the replica holds a host port or data, for which a new replica may have to wait.
bool HoldsPortOrData(const ObservedReplica& old);

// Returns whether the rollout may go on while the replica uses up a long grace period.
bool MayStopInBackground(const ObservedReplica& old);

// Returns whether the replica is retired, and its container is known to have ended.
bool HasEnded(const ObservedReplica& old);

}  // namespace uc::plan

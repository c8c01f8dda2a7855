// What a replica that is on its way out still stands in the way of.
#pragma once

#include "machine/deploy/plan/cluster_state.h"

namespace uc {

// Whether its replicas have ports of their machines.
bool BindsMachine(const v1::ServiceSpec& spec);

// Whether `old` has a port of `machine` that a replica of `spec` would need there.
bool HoldsHostPortOf(const ObservedReplica& old, const v1::ServiceSpec& spec,
                     const ObservedMachine& machine);

// Whether it has a port or data of its machine that another may have to wait for.
bool HoldsAnything(const ObservedReplica& old);

// Whether it may use up a long grace period with nobody waiting.
bool MayLinger(const ObservedReplica& old);

// Whether it is retired, and its container known to have ended.
bool HasEnded(const ObservedReplica& old);

}  // namespace uc

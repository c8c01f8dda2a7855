// Keeps a stop-first service with one replica from ever running twice.
#pragma once

#include "absl/status/status.h"
#include "machine/deploy/plan/aim.h"

namespace uc {

// Whether, in this leg, each of the service's containers must be known to have stopped before the
// next one starts.
bool MustRunAlone(const Aim& aim, const ServiceAim& service);

// Refuses to start such a service while a container of it may run on a machine that cannot be
// asked. The user lifts that by removing the machine.
absl::Status CheckNoTwin(const Aim& aim, const ServiceMoves& service, const ClusterState& observed);

}  // namespace uc

// What a plan warns of: every exception to the promise, and what it leaves as it is.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "machine/deploy/plan/aim.h"
#include "machine/deploy/plan/fleet.h"
#include "uc/v1/plan.pb.h"

namespace uc {

// For a service that changes. `interrupted` says that one of its replicas stops before another
// takes its place.
void NoteChange(const ServiceMoves& service, bool interrupted, const Fleet& fleet, v1::Plan& plan);

// For a service that the deployment names, whether it changes or not.
void NoteSeeds(const ServiceAim& service, v1::Plan& plan);

// `orphans` are the services that have left the project's files and stay.
void NoteSurroundings(const Aim& aim, const std::set<std::string>& orphans,
                      const ClusterState& observed, v1::Plan& plan);

}  // namespace uc
